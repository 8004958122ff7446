"""Published models. No address here has been tried, and docs/models.md says where each checksum comes from."""

from dataclasses import dataclass, replace

from bidsapp.importers.choices import Choices

RAIDIONICS = "https://github.com/raidionics/Raidionics-models/releases/download/v1.3.0-rc/Raidionics-MRI_{}-v13.zip"
MONAI_ZOO = "https://developer.download.nvidia.com/assets/Clara/monai/tutorials/model_zoo"


@dataclass(frozen=True)
class Published:
    summary: str
    license: str
    url: str
    checksum: str | None  # algorithm:digits
    choices: Choices
    inner: str = ""  # the folder to import, if the download holds several
    completed_by: str = ""  # a model that paints over this one, and gives it the label that it lacks

    @property
    def needs_torch(self) -> bool:
        """Raidionics publishes ONNX files."""
        return not self.url.startswith(RAIDIONICS.partition("{")[0])


CATALOG = {
    "hd-glio": Published(
        "Enhancing tumor and FLAIR abnormality; trained with post-treatment scans.",
        "CC BY 4.0, by a third party's account",
        "https://zenodo.org/record/4014850/files/hd_glio_v2_params.zip",
        "md5:65704898365b11630887389a90c10122",
        Choices(("t1", "t1c", "t2", "flair"), ("flair", "enhancing"), "LAS"),
    ),
    "brats-2024": Published(
        "All four labels; winner of the BraTS 2024 post-treatment task. A 39.8 GB download.",
        "unknown (its code is MIT)",
        "https://zenodo.org/records/14001262/files/BraTS_2023_2024_code_with_weights.zip",
        "md5:024709c75f1246622c300dfd89fdebd2",
        Choices(
            ("t1c", "t1", "flair", "t2"), ("flair", "necrosis", "enhancing", "cavity"), validated_after_surgery=True
        ),
        "Dataset242_BraTS_2024_rGANs/nnUNetTrainer__nnUNetPlans__3d_fullres",
    ),
    "monai-brats": Published(
        "Pre-operative tumor, with no cavity label. MONAI's brats_mri_segmentation bundle.",
        "Apache-2.0",
        f"{MONAI_ZOO}/model_brats_mri_segmentation.pt",
        "md5:870e677b782a5184cbc48db1456b78e8",
        Choices(("t1c", "t1", "t2", "flair"), ("necrosis", "flair", "enhancing"), "LPS"),
    ),
    "raidionics-flair": Published(
        "FLAIR abnormality, together with the enhancing tumor of raidionics-postop.",
        "BSD-2-Clause (of the hosting repository)",
        RAIDIONICS.format("FLAIRChanges"),
        "md5:ec6209b06af8cb226bff50d8890eed24",
        Choices(labels=("flair",)),
        "MRI_FLAIRChanges/t2f",
        completed_by="raidionics-postop",
    ),
    "raidionics-postop": Published(
        "Residual enhancing tumor on early post-operative scans.",
        "BSD-2-Clause (of the hosting repository)",
        RAIDIONICS.format("TumorCE_Postop"),
        None,
        Choices(labels=("enhancing",), validated_after_surgery=True),
        "MRI_TumorCE_Postop/t1c_t1w_t1d",
    ),
    "raidionics-brain": Published(
        "Brain extraction.",
        "BSD-2-Clause (of the hosting repository)",
        RAIDIONICS.format("Brain"),
        None,
        Choices(labels=("brain",)),
    ),
    "synthstrip": Published(
        "Brain extraction from any sequence.",
        "MIT or CC BY 4.0, by a third party's account",
        "https://surfer.nmr.mgh.harvard.edu/docs/synthstrip/requirements/synthstrip.1.pt",
        "sha256:37417f802196186441aae3e7f385d94f8a98c64a88acaeaa2723af995c653e33",
        Choices(),
    ),
    "hd-bet": Published(
        "Brain extraction from any sequence.",
        "CC BY-NC 4.0 (non-commercial), by third parties' accounts",
        "https://zenodo.org/records/14445620/files/release_v1.5.0.zip",
        "md5:f97a36f89f8eb3071ff05c6f9ac66b56",
        # Its trainer's name is not published, but its layers are, and they are nnU-Net's own.
        Choices(labels=("brain",), orientation="LAS", plain_trainer=True),
    ),
}


def published_parts(name: str) -> list[str]:
    """The downloads that make a usable model, in the order in which they paint."""
    return [name, CATALOG[name].completed_by] if CATALOG[name].completed_by else [name]


def published_choices(name: str) -> Choices:
    labels = tuple(label for part in published_parts(name) for label in CATALOG[part].choices.labels)
    return replace(CATALOG[name].choices, labels=labels)
