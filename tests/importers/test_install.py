"""`models install` for each catalog entry, on a stand-in with the published layout and plans.

The weights are random and the layers narrow. docs/models.md says where each layout was read.
"""

import hashlib
import json
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from test_importers import SmallNet, nnunet_v1_trainer, torch, write_nnunet_v2

from bidsapp.cli.main import make_parser
from bidsapp.errors import InputError
from bidsapp.importers.catalog import CATALOG, published_parts
from bidsapp.inference.manifest import load_model
from bidsapp.inference.runtime import Runtime

pytestmark = pytest.mark.filterwarnings("ignore")


def hd_glio(root):
    trainer = nnunet_v1_trainer(root, "nnUNetTrainerV2_DP", 2, patch=(128, 128, 128), halvings=5, width=1)
    trainer.network = torch.nn.DataParallel(trainer.network)  # which puts `module.` before each tensor's name
    trainer.all_tr_losses = [np.float32(0.5)]
    trainer.save_checkpoint(str(root / "fold_0/model_final_checkpoint.model"))
    (root / "version").write_text("2")


def six_stages(patch, last_stride):
    return {
        "patch_size": patch,
        "UNet_base_num_features": 2,
        "n_conv_per_stage_encoder": [2] * 6,
        "n_conv_per_stage_decoder": [2] * 5,
        "pool_op_kernel_sizes": [[1, 1, 1], *[[2, 2, 2]] * 4, last_stride],
        "conv_kernel_sizes": [[3, 3, 3]] * 6,
    }


def brats_2024(root):
    pytest.importorskip("nnunetv2")
    dataset = {
        "channel_names": {"0": "t1c", "1": "t1", "2": "t2f", "3": "t2"},
        "labels": {"background": 0, "whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": 3, "RC": 4},
        "regions_class_order": [1, 2, 3, 4],
    }
    results = root / "Segmentation_Tasks/nnUNet/nnUNet_results"
    wanted = results / "Dataset242_BraTS_2024_rGANs/nnUNetTrainer__nnUNetPlans__3d_fullres"
    write_nnunet_v2(wanted, dataset, old_schema=True, **six_stages([160] * 3, [2, 2, 1]))
    shutil.copytree(wanted, results / "Dataset241_BraTS_2024_Real" / wanted.name)
    shutil.copytree(wanted, wanted.with_name("nnUNetTrainer_SwinUNETR__nnUNetPlans__3d_fullres_SwinUNETR"))


def hd_bet(root):
    pytest.importorskip("nnunetv2")
    dataset = {"channel_names": {"0": "MRI"}, "labels": {"background": 0, "brain": 1}}
    write_nnunet_v2(root, dataset, masked=False, folds=["all"], **six_stages([96, 192, 192], [1, 2, 2]))


def monai_brats(path):
    from monai.networks.nets import SegResNet

    torch.save(SegResNet(init_filters=16, in_channels=4, out_channels=3, dropout_prob=0.2).state_dict(), path)


def synthstrip(path):
    network = pytest.importorskip("nipreps.synthstrip.model").StripModel(nb_features=1, max_features=2)
    torch.save({"model_state_dict": network.state_dict(), "optimizer_state_dict": {}}, path)


def raidionics(root, name, sequences, *, difference=False):
    folder, count = root / name, len(sequences)
    (folder / "0").mkdir(parents=True)
    (folder / "pre_processing.ini").write_text(
        "[Default]\nimaging_modality=MRI\ntraining_backend=Torch\n"
        "[PreProcessing]\noutput_spacing=1.,1.,1.\nbackground_cropping=minimum\nintensity_clipping_range=0.,99.5\n"
        f"normalization_method=zeromean_nonzero\nchannels_order=channels_first\nnumber_inputs={count}\n"
        f"swap_training_input=False\ndiffloader_pairs={'0,1' if difference else ''}\n"
        "[Training]\npatch_size=160,160,160\npatch_offset=0,0,0\nnb_classes=1\nclasses=Target\noptimal_thresholds=0.5\n"
        "activation_layer_type=sigmoid\nactivation_layer_included=False\n[MRI]\nperform_bias_correction=False\n"
    )
    inputs = {str(index): {"timestamp": -1, "sequence": one, "labels": None} for index, one in enumerate(sequences)}
    steps = {
        "1": {"task": "Segmentation", "model": "MRI_Other", "inputs": {"0": inputs["0"]}},
        "2": {"task": "Segmentation", "model": name, "inputs": inputs},
    }
    (folder / "pipeline.json").write_text(json.dumps(steps))
    channels = count + 1 if difference else count
    network, example = SmallNet(channels, 1, False, torch.nn.Identity()), torch.zeros(1, channels, 8, 8, 8)
    axes = {"input": [2, 3, 4]}
    torch.onnx.export(
        network, (example,), folder / "0/model.onnx", input_names=["input"], dynamic_axes=axes, dynamo=False
    )


def raidionics_postop(root):
    raidionics(root, "MRI_TumorCE_Postop/t1c", ["T1-CE"])
    raidionics(root, "MRI_TumorCE_Postop/t1c_t1w_t1d", ["T1-CE", "T1-w"], difference=True)


# What writes each stand-in; then the inputs, and the labels, that the installed model must have.
PUBLISHED = {
    "hd-glio": (hd_glio, "t1 t1c t2 flair", "background flair enhancing"),
    "brats-2024": (brats_2024, "t1c t1 flair t2", "flair necrosis enhancing cavity"),
    "monai-brats": (monai_brats, "t1c t1 t2 flair", "flair necrosis enhancing"),
    "raidionics-flair": (
        lambda root: raidionics(root, "MRI_FLAIRChanges/t2f", ["FLAIR"]),
        "flair t1c t1",
        "flair enhancing",
    ),
    "raidionics-postop": (raidionics_postop, "t1c t1", "enhancing"),
    "raidionics-brain": (lambda root: raidionics(root, "MRI_Brain", ["T1-CE"]), "any", "brain"),
    "synthstrip": (synthstrip, "any", "brain"),
    "hd-bet": (hd_bet, "any", "background brain"),
}


def mirror_options(name, scratch, serve, files):
    """The options that point `install` at the stand-ins, which are added to `files`."""
    options, address = [], serve(files)
    for part in published_parts(name):
        path = scratch / Path(urlsplit(CATALOG[part].url).path).name
        if path.suffix == ".zip":
            PUBLISHED[part][0](scratch / part)
            shutil.make_archive(path.with_suffix(""), "zip", scratch / part)
        else:
            PUBLISHED[part][0](path)
        files[f"/{path.name}"] = content = path.read_bytes()
        options += ["--url", f"{address}/{path.name}", "--checksum", f"sha256:{hashlib.sha256(content).hexdigest()}"]
    return options


def install(*words):
    arguments = make_parser("models").parse_args(["install", *map(str, words)])
    arguments.run(arguments)


@pytest.mark.parametrize("name", CATALOG)
def test_each_published_model_installs_and_runs(name, serve, tmp_path, monkeypatch):
    options = mirror_options(name, tmp_path, serve, {})
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path / "home")
    install(name, *options)
    assert [path.name for path in Path().iterdir()] == [name]
    networks = load_model(Path(name)).networks
    assert " ".join(sequence for network in networks for sequence in network.sequences) == PUBLISHED[name][1]
    assert " ".join(label for network in networks for label in network.labels) == PUBLISHED[name][2]
    for network in networks:
        inputs = np.random.default_rng(0).random((len(network.sequences + network.differences), 64, 64, 64), np.float32)
        output = Runtime("cpu", 1).run(network.folder / next(iter(network.files)), inputs)
        assert output.shape == (len(network.labels), 64, 64, 64) and np.isfinite(output).all()


def test_a_failed_import_keeps_the_download_for_the_next_try(serve, tmp_path):
    files = {}
    words = ["raidionics-postop", tmp_path / "model", *mirror_options("raidionics-postop", tmp_path, serve, files)]
    with pytest.raises(InputError, match=r"no fold 7.*kept in"):
        install(*words, "--folds", 7)
    files.clear()
    install(*words)
    assert load_model(tmp_path / "model").validated_after_surgery and not (tmp_path / "model.download").exists()
    with pytest.raises(InputError, match="already holds a model"):
        install(*words)


def test_a_file_with_another_checksum_is_not_installed(serve, tmp_path):
    address = serve({"/model.zip": b"other"})
    with pytest.raises(InputError, match="damaged or was replaced"):
        install("hd-glio", tmp_path / "model", "--url", f"{address}/model.zip")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
