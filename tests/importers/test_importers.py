"""Each importer against the peer's own package, on random weights: the same input must give the same labels."""

import json
import os
import pickle
from collections import OrderedDict
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from helpers import gliometry
from scipy import ndimage

torch = pytest.importorskip("torch")
pytest.importorskip("monai")

from bidsapp.errors import InputError  # noqa: E402
from bidsapp.imaging.image import Image  # noqa: E402
from bidsapp.imaging.resample import resample  # noqa: E402
from bidsapp.importers.catalog import CATALOG  # noqa: E402
from bidsapp.importers.choices import Choices  # noqa: E402
from bidsapp.importers.convert import import_model  # noqa: E402
from bidsapp.importers.pickles import read_checkpoint, read_pickle  # noqa: E402
from bidsapp.inference.brain import brain_score  # noqa: E402
from bidsapp.inference.manifest import load_model  # noqa: E402
from bidsapp.inference.runtime import Runtime  # noqa: E402
from bidsapp.inference.tumor import make_stack, predict_tumor  # noqa: E402
from bidsapp.labels import SEQUENCES  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")

SHAPE = (38, 45, 33)
LPS, RAS = np.diag([-1.0, -1, 1, 1]), np.eye(4)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)


def make_exam(folder, affine, *, skull=False):
    """Four textured sequences of an off-center brain: as images, as a mask, and as files."""
    rng = np.random.default_rng(0)
    i, j, k = np.indices(SHAPE)
    reach = ((i - 18) / 14) ** 2 + ((j - 23) / 18) ** 2 + ((k - 15) / 12) ** 2
    images, paths = {}, {}
    for level, name in enumerate(SEQUENCES, 1):
        texture = ndimage.gaussian_filter(rng.normal(size=SHAPE), 1.2)
        data = 100 * level * np.exp(0.25 * texture / texture.std()) * (reach < (1.4 if skull else 1))
        images[name], paths[name] = Image(data.astype(np.float32), affine), folder / f"{name}.nii.gz"
        nib.save(nib.Nifti1Image(images[name].data, affine), paths[name])
    return images, Image(reach < 1, affine), paths


def our_labels(folder, images, brain):
    model = load_model(folder)
    return predict_tumor(make_stack(images, brain, model.spacing_mm), brain, None, model, Runtime("cpu", 1)).labels.data


def assert_same_labels(ours, theirs, brain, share=0.999):
    _, counts = np.unique(theirs[brain.data], return_counts=True)
    assert counts.max() < 0.9 * counts.sum(), "the peer's labels are too uniform to show anything"
    assert (ours == theirs)[brain.data].mean() >= share
    assert not ours[~brain.data].any()


def write_nnunet_v2(
    folder, dataset, *, old_schema=False, mirror=(0, 1, 2), transpose=(0, 1, 2), masked=True, folds=(0, 1), **published
):
    """`published` replaces the small network's settings."""
    from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
    from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

    count = len(dataset["channel_names"])
    kernels, strides = [[1, 3, 3], [3, 3, 3], [3, 3, 3]], [[1, 1, 1], [2, 2, 2], [2, 2, 1]]
    setup = {
        "preprocessor_name": "DefaultPreprocessor",
        "patch_size": [16, 24, 32],
        "spacing": [1, 1, 1],
        "normalization_schemes": ["ZScoreNormalization"] * count,
        "use_mask_for_norm": [masked] * count,
    }
    for kind in ("data", "seg", "probabilities"):
        setup[f"resampling_fn_{kind}"] = "resample_data_or_seg_to_shape"
        setup[f"resampling_fn_{kind}_kwargs"] = {"is_seg": kind == "seg", "order": 1, "force_separate_z": None}
    setup |= {
        "UNet_class_name": "PlainConvUNet",
        "UNet_base_num_features": 4,
        "unet_max_num_features": 12,
        "n_conv_per_stage_encoder": [2, 2, 2],
        "n_conv_per_stage_decoder": [2, 2],
        "num_pool_per_axis": [2, 2, 1],
        "pool_op_kernel_sizes": strides,
        "conv_kernel_sizes": kernels,
    } | published
    plans = {
        "transpose_forward": list(transpose),
        "transpose_backward": np.argsort(transpose).tolist(),
        "image_reader_writer": "SimpleITKIO",
        "foreground_intensity_properties_per_channel": {str(channel): {} for channel in range(count)},
        "configurations": {"base": setup, "3d_fullres": {"inherits_from": "base"}},
    }
    manager = PlansManager(json.loads(json.dumps(plans)))
    configuration = manager.get_configuration("3d_fullres")
    if not old_schema:
        plans["configurations"]["base"] = {k: v for k, v in configuration.configuration.items() if k != "inherits_from"}
    outputs = manager.get_label_manager(dataset).num_segmentation_heads
    for fold in folds:
        network = nnUNetTrainer.build_network_architecture(manager, configuration, count, outputs, True)
        for name, parameter in network.named_parameters():
            parameter.data += 0.1 * torch.randn_like(parameter) * name.endswith(("bias", "norm.weight"))
        checkpoint = {
            "network_weights": network.state_dict(),
            "logging": {"train_losses": [np.float32(0.5)], "dice_per_class_or_region": [[np.float64(0.1)]]},
            "init_args": {"configuration": "3d_fullres", "device": torch.device("cuda")},
            "trainer_name": "nnUNetTrainer",
            "inference_allowed_mirroring_axes": mirror,
        }
        (folder / f"fold_{fold}").mkdir(parents=True)
        torch.save(checkpoint, folder / f"fold_{fold}/checkpoint_final.pth")
    (folder / "plans.json").write_text(json.dumps(plans))
    (folder / "dataset.json").write_text(json.dumps(dataset))


def run_nnunet_v2(folder, paths):
    from nnunetv2.imageio.simpleitk_reader_writer import SimpleITKIO
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    predictor = nnUNetPredictor(device=torch.device("cpu"), allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(str(folder), (0, 1))
    return predictor.predict_single_npy_array(*SimpleITKIO().read_images(list(map(str, paths)))).T


SOFTMAX_DATASET = {
    "channel_names": {"0": "FLAIR", "1": "T1w", "2": "t1ce", "3": "T2"},
    "labels": {"background": 0, "ET": 1, "edema": 2, "cavity": 3},
}


@pytest.fixture
def nnunet_folder(tmp_path):
    pytest.importorskip("nnunetv2")
    write_nnunet_v2(tmp_path / "peer", SOFTMAX_DATASET, mirror=(1,), transpose=(2, 0, 1))
    return tmp_path / "peer"


def test_nnunet_v2_softmax_with_transposed_axes(nnunet_folder, tmp_path):
    images, brain, paths = make_exam(tmp_path, LPS)
    labels = ("--labels", "enhancing", "flair", "cavity")
    gliometry("models", "import", nnunet_folder, tmp_path / "model", *labels, "--orientation", "LPS")
    theirs = run_nnunet_v2(nnunet_folder, [paths[name] for name in ("flair", "t1", "t1c", "t2")])
    assert_same_labels(our_labels(tmp_path / "model", images, brain), np.array([0, 3, 2, 4])[theirs], brain, 0.998)


def test_nnunet_v2_regions_in_the_layout_of_the_brats_2024_winner(tmp_path):
    pytest.importorskip("nnunetv2")
    dataset = {
        "channel_names": {"0": "a", "1": "b", "2": "c", "3": "d"},
        "labels": {"background": 0, "whole": [1, 2, 3], "core": [2, 3], "enhancing": 3, "cavity": 4},
        "regions_class_order": [1, 2, 3, 4],
    }
    write_nnunet_v2(tmp_path / "peer", dataset, old_schema=True)
    images, brain, paths = make_exam(tmp_path, RAS)
    model = import_model([tmp_path / "peer"], tmp_path / "model", CATALOG["brats-2024"].choices)
    theirs = run_nnunet_v2(tmp_path / "peer", [paths[name] for name in ("t1c", "t1", "flair", "t2")])
    assert_same_labels(our_labels(model.folder, images, brain), np.array([0, 2, 1, 3, 4])[theirs], brain, 0.998)


def test_nnunet_v2_brain_extraction(tmp_path):
    pytest.importorskip("nnunetv2")
    dataset = {"channel_names": {"0": "MRI"}, "labels": {"background": 0, "brain": 1}}
    write_nnunet_v2(tmp_path / "peer", dataset, mirror=None, masked=False)
    images, brain, paths = make_exam(tmp_path, np.diag([-1.0, 1, 1, 1]), skull=True)
    model = import_model([tmp_path / "peer"], tmp_path / "model", CATALOG["hd-bet"].choices)
    ours = resample(brain_score(images["t2"], model, Runtime("cpu", 1)), brain.grid).data > 0
    assert_same_labels(ours & brain.data, run_nnunet_v2(tmp_path / "peer", [paths["t2"]]), brain, 0.998)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (Choices(orientation="LPS"), "--labels.*ET.*edema"),
        (Choices(labels=("enhancing", "flair", "cavity")), "--orientation"),
        (Choices(("t1c",), ("enhancing", "flair", "cavity"), "LPS"), "--sequences"),
        (Choices((), ("necrosis", "flair", "cavity"), "LPS"), "must have the label enhancing"),
        (Choices(folds=("7",)), "no fold 7"),
    ],
)
def test_nothing_is_guessed(nnunet_folder, tmp_path, choices, message):
    with pytest.raises(InputError, match=message):
        import_model([nnunet_folder], tmp_path / "model", choices)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("old", "new"), [("PlainConvUNet", "ResidualEncoderUNet"), ("LeakyReLU", "GELU"), ("ZScoreN", "CTN")]
)
def test_a_network_that_is_not_the_plain_one_is_refused(nnunet_folder, tmp_path, old, new):
    plans = nnunet_folder / "plans.json"
    plans.write_text(plans.read_text().replace(old, new))
    with pytest.raises(InputError, match="not that of a plain 3D nnU-Net"):
        import_model([nnunet_folder], tmp_path / "model", Choices((), ("enhancing", "flair", "cavity"), "LPS"))


def nnunet_v1_trainer(folder, trainer_name, classes, patch=(16, 32, 24), halvings=2, width=3):
    nnunet = pytest.importorskip("nnunet")
    from nnunet.training.model_restore import recursive_find_python_class

    stage = {
        "batch_size": 2,
        "num_pool_per_axis": [halvings] * 3,
        "patch_size": np.array(patch),
        "current_spacing": np.ones(3),
        "do_dummy_2D_data_aug": False,
        "pool_op_kernel_sizes": [[2, 2, 2]] * halvings,
        "conv_kernel_sizes": [[3, 3, 3]] * (halvings + 1),
    }
    plans = {
        "plans_per_stage": {0: stage},
        "modalities": dict(enumerate(["T1", "T1ce", "T2", "FLAIR"])),
        "dataset_properties": {"intensityproperties": None},
        "normalization_schemes": OrderedDict.fromkeys(range(4), "nonCT"),
        "use_mask_for_norm": OrderedDict.fromkeys(range(4), True),
        "base_num_features": width,
        "num_modalities": 4,
        "num_classes": classes,
        "all_classes": list(np.arange(1, classes + 1)),
        "keep_only_largest_region": None,
        "min_region_size_per_class": None,
        "transpose_forward": [0, 1, 2],
        "transpose_backward": [0, 1, 2],
        "data_identifier": "data",
    }
    folder.mkdir(parents=True)
    (folder / "plans.pkl").write_bytes(pickle.dumps(plans))
    package = "nnunet.training.network_training"
    kind = recursive_find_python_class([f"{nnunet.__path__[0]}/training/network_training"], trainer_name, package)
    trainer = kind(str(folder / "plans.pkl"), 0, str(folder), str(folder), stage=0)
    trainer.initialize(False)
    return trainer


@pytest.mark.parametrize(
    ("trainer_name", "labels", "values"),
    [
        ("nnUNetTrainerV2_DP", ("flair", "enhancing"), [0, 2, 3]),
        ("nnUNetTrainerV2BraTSRegions_DA4_BN_BD", ("flair", "necrosis", "enhancing"), [0, 2, 1, 3]),
    ],
)
def test_nnunet_v1(tmp_path, trainer_name, labels, values):
    trainer = nnunet_v1_trainer(tmp_path / "peer", trainer_name, len(labels))
    from nnunet.inference.segmentation_export import save_segmentation_nifti_from_softmax

    images, brain, paths = make_exam(tmp_path, np.diag([-1.0, 1, 1, 1]))
    data, _, properties = trainer.preprocess_patient([str(paths[name]) for name in SEQUENCES])
    for _ in range(20):  # which moves batch norm's statistics from their defaults
        trainer.network(torch.tensor(data[None, :, :20, :32, :24]))
    head = trainer.network.seg_outputs[-1].weight.data
    head.copy_(torch.eye(*head.shape[:2])[..., None, None, None] - 0.4)  # no label may win everywhere
    trainer.save_checkpoint(str(tmp_path / "peer/fold_0/model_final_checkpoint.model"))
    probabilities = trainer.predict_preprocessed_data_return_seg_and_softmax(
        data, mixed_precision=False, verbose=False
    )[1]
    order = getattr(trainer, "regions_class_order", None)
    save_segmentation_nifti_from_softmax(probabilities, str(tmp_path / "theirs.nii.gz"), properties, 1, order)

    model = import_model([tmp_path / "peer"], tmp_path / "model", replace(CATALOG["hd-glio"].choices, labels=labels))
    theirs = np.array(values)[np.asarray(nib.load(tmp_path / "theirs.nii.gz").dataobj)]
    assert_same_labels(our_labels(model.folder, images, brain), theirs, brain)


BUNDLE = {
    "roi": [32, 24, 40],
    "network_def": {"_target_": "SegResNet", "init_filters": 8, "in_channels": 4, "out_channels": 3},
    "preprocessing": {
        "_target_": "Compose",
        "transforms": [
            {"_target_": "LoadImaged", "keys": "image"},
            {"_target_": "NormalizeIntensityd", "keys": "image", "nonzero": True, "channel_wise": True},
        ],
    },
    "inferer": {"_target_": "SlidingWindowInferer", "roi_size": "@roi", "overlap": 0.5},
    "postprocessing": {
        "_target_": "Compose",
        "transforms": [
            {"_target_": "Activationsd", "keys": "pred", "sigmoid": True},
            {"_target_": "AsDiscreted", "keys": "pred", "threshold": 0.5},
        ],
    },
}


def write_bundle(folder, config, weights):
    formats = {
        "inputs": {"image": {"channel_def": dict(enumerate(["T1c", "T1", "T2", "FLAIR"]))}},
        "outputs": {"pred": {"channel_def": dict(enumerate(["Tumor core", "Whole tumor", "Enhancing tumor"]))}},
    }
    for name in ("configs", "models"):
        (folder / name).mkdir(parents=True)
    (folder / "configs/metadata.json").write_text(json.dumps({"network_data_format": formats}))
    (folder / "configs/inference.json").write_text(json.dumps(config))
    torch.save(weights, folder / "models/model.pt")


def test_monai_bundle(tmp_path):
    from monai.bundle import ConfigParser

    parser = ConfigParser(json.loads(json.dumps(BUNDLE)))
    network, prepare, inferer, finish = map(
        parser.get_parsed_content, ("network_def", "preprocessing", "inferer", "postprocessing")
    )
    write_bundle(tmp_path / "peer", BUNDLE, network.state_dict())
    images, brain, paths = make_exam(tmp_path, LPS)
    with torch.no_grad():
        inputs = prepare({"image": [paths[name] for name in ("t1c", "t1", "t2", "flair")]})["image"]
        core, whole, enhancing = finish({"pred": inferer(inputs[None], network.eval())[0]})["pred"].numpy() > 0
    model = import_model([tmp_path / "peer"], tmp_path / "model", Choices(orientation="LPS"))
    assert_same_labels(our_labels(model.folder, images, brain), np.select([enhancing, core, whole], [3, 1, 2]), brain)
    assert model.drawn == ["enhancing", "flair", "necrosis"]


def test_the_published_monai_weights_need_no_bundle(tmp_path):
    from monai.networks.nets import SegResNet

    network = SegResNet(init_filters=16, in_channels=4, out_channels=3, dropout_prob=0.2)
    torch.save(network.state_dict(), tmp_path / "model.pt")
    model = import_model([tmp_path / "model.pt"], tmp_path / "model", CATALOG["monai-brats"].choices, "monai-brats")
    inputs = torch.randn(4, 16, 24, 8)
    whole_core_enhancing = network.eval()(inputs[None])[0, [1, 0, 2]].detach()
    assert model.labels == ["flair", "necrosis", "enhancing"]
    assert np.allclose(
        Runtime("cpu", 1).run(model.folder / "model.onnx", inputs.numpy()), whole_core_enhancing, atol=1e-3
    )


def test_code_in_a_bundle_is_not_run(tmp_path):
    code = f"$open({str(tmp_path / 'ran')!r}, 'w')"
    write_bundle(tmp_path / "peer", BUNDLE | {"network_def": BUNDLE["network_def"] | {"init_filters": code}}, {})
    with pytest.raises(InputError, match="init_filters of SegResNet is computed by code"):
        import_model([tmp_path / "peer"], tmp_path / "model", Choices(orientation="LPS"))
    assert not (tmp_path / "ran").exists()


class SmallNet(torch.nn.Module):
    def __init__(self, channels, classes, channels_last, activation):
        super().__init__()
        self.first, self.second = torch.nn.Conv3d(channels, 4, 3, padding=1), torch.nn.Conv3d(4, classes, 3, padding=1)
        self.norm, self.channels_last, self.activation = torch.nn.InstanceNorm3d(classes), channels_last, activation

    def forward(self, x):
        x = x.permute(0, 4, 1, 2, 3) if self.channels_last else x
        y = self.activation(self.norm(self.second(self.first(x - torch.roll(x, 1, 2)).tanh())) - 0.5)
        return (y.permute(0, 2, 3, 4, 1) if self.channels_last else y), y.mean()


def run_raidionics(folder, paths, preprocessing, training, *, mask=""):
    """Write a model folder with the given settings, and return the mask that Raidionics makes with it."""
    from raidionicsseg.fit import run_model

    sigmoid = training["activation_layer_type"] == "sigmoid"
    training = {"optimal_thresholds": 0.5} | training
    training |= {"classes": "Lesion" if sigmoid else "Background, Lesion", "nb_classes": 2 - sigmoid}
    sections = {
        "Default": {"imaging_modality": "MRI", "training_backend": "Torch"},
        "PreProcessing": {"output_spacing": "1., 1., 1.  # mm", "number_inputs": len(paths)} | preprocessing,
        "Training": training,
        "System": {"gpu_id": -1, "inputs_folder": folder, "output_folder": folder, "model_folder": folder / "t1c"},
        "Runtime": {"reconstruction_method": "thresholding", "reconstruction_order": "resample_first"},
        "Neuro": {"brain_segmentation_filename": mask},
    }
    text = [f"[{name}]\n" + "".join(f"{k}={v}\n" for k, v in values.items()) for name, values in sections.items()]
    (folder / "t1c/0").mkdir(parents=True)
    (folder / "t1c/pre_processing.ini").write_text("".join(text[:3]))
    (folder / "run.ini").write_text("".join(text[3:]))
    channels = len(paths) + ("diffloader_pairs" in preprocessing)
    last = preprocessing.get("channels_order") != "channels_first"
    activation = torch.nn.Softmax(1) if training["activation_layer_included"] else torch.nn.Identity()
    example = torch.zeros((1, 8, 8, 8, channels) if last else (1, channels, 8, 8, 8))
    torch.onnx.export(
        SmallNet(channels, 2 - sigmoid, last, activation),
        (example,),
        folder / "t1c/0/model.onnx",
        input_names=["input"],
        dynamic_axes={"input": [1, 2, 3] if last else [2, 3, 4]},
        dynamo=False,
    )
    for index, path in enumerate(paths):
        (folder / f"input{index}.nii.gz").write_bytes(path.read_bytes())
    run_model(str(folder / "run.ini"))
    return np.asarray(nib.load(folder / "labels_Lesion.nii.gz").dataobj) > 0


PATCHES = (
    {
        "background_cropping": "minimum",
        "intensity_clipping_range": "0., 99.5",
        "normalization_method": "zeromean_nonzero",
        "channels_order": "channels_first",
    },
    {"patch_size": "24, 24, 32", "activation_layer_included": False, "activation_layer_type": "sigmoid"},
)


def test_raidionics_structures_are_painted_in_order(tmp_path):
    pytest.importorskip("raidionicsseg")
    images, brain, paths = make_exam(tmp_path, LPS, skull=True)
    nib.save(nib.Nifti1Image(brain.data.astype(np.uint8), LPS), tmp_path / "brain.nii.gz")
    flair = run_raidionics(tmp_path / "flair", [paths["flair"]], *PATCHES)
    enhancing = run_raidionics(
        tmp_path / "enhancing",
        [paths["t1c"], paths["t1"]],
        {
            "background_cropping": "brain_mask",
            "normalization_method": "zeromean",
            "diffloader_pairs": "0,1",
            "swap_training_input": True,
        },
        {
            "patch_size": "24, 16, 20",
            "patch_offset": "8, 4, 4",
            "activation_layer_included": True,
            "activation_layer_type": "softmax",
            "optimal_thresholds": "0.5, 0.7",
        },
        mask=tmp_path / "brain.nii.gz",
    )
    choices = Choices(("flair", "t1c", "t1"), ("flair", "enhancing"))
    model = import_model([tmp_path / "flair", tmp_path / "enhancing"], tmp_path / "model", choices)
    assert model.required == ["flair", "t1", "t1c"]
    assert_same_labels(our_labels(model.folder, images, brain), np.select([enhancing, flair], [3, 2]), brain)


def test_raidionics_whole_volume(tmp_path):
    pytest.importorskip("raidionicsseg")
    images, brain, paths = make_exam(tmp_path, RAS, skull=True)
    preprocessing = {"new_axial_size": "48, 56, 40", "normalization_method": "default"}
    training = {"activation_layer_included": False, "activation_layer_type": "softmax"}
    theirs = run_raidionics(tmp_path / "peer", [paths["t1c"]], preprocessing, training)
    model = import_model([tmp_path / "peer"], tmp_path / "model", Choices(labels=("brain",)))
    ours = resample(brain_score(images["t1c"], model, Runtime("cpu", 1)), brain.grid).data > 0
    # The two resize with different filters.
    assert_same_labels(ours & brain.data, theirs, brain, 0.97)


def test_synthstrip(tmp_path):
    pytest.importorskip("nipreps.synthstrip")
    from nipreps.synthstrip.cli import conform
    from nipreps.synthstrip.model import StripModel

    network = StripModel(nb_features=1, max_features=4).eval()
    for parameter in network.parameters():
        if parameter.ndim > 1:
            torch.nn.init.kaiming_normal_(parameter, 0.2)
    # SynthStrip centers the field of view, and with even sides and no empty margin its grid is exactly known.
    head = ndimage.gaussian_filter(np.random.default_rng(0).random((60, 70, 50), np.float32), 1) * 500
    conformed = conform(nib.Nifti1Image(head, LPS))
    scaled = conformed.get_fdata(dtype="float32").clip(min=0)
    scaled = torch.tensor((scaled / np.percentile(scaled, 99)).clip(0, 1))
    with torch.no_grad():
        outside_mm = resample(Image(network(scaled[None, None])[0, 0].numpy(), conformed.affine), Image(head, LPS).grid)
        shift = 1 - np.median(outside_mm.data)  # so that about half is brain
        network.remaining[-1].conv.bias += shift
    torch.save({"model_state_dict": network.state_dict()}, tmp_path / "synthstrip.1.pt")
    model = import_model([tmp_path / "synthstrip.1.pt"], tmp_path / "model", Choices())
    ours = resample(brain_score(Image(head, LPS), model, Runtime("cpu", 1)), outside_mm.grid).data > 0
    assert_same_labels(ours, outside_mm.data + shift < 1, Image(head > 0, LPS))


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize(("save", "read"), [(torch.save, read_checkpoint), (pickle.dump, read_pickle)])
def test_a_pickle_runs_no_code_unless_trusted(tmp_path, save, read):
    with (tmp_path / "file").open("wb") as stream:
        save({"model_state_dict": MakesFolder(tmp_path / "ran")}, stream)
    with pytest.raises(InputError, match="--trust-pickle"):
        read(tmp_path / "file", trust=False)
    assert not (tmp_path / "ran").exists()
    read(tmp_path / "file", trust=True)
    assert (tmp_path / "ran").exists()


def test_a_checkpoint_from_old_torch_and_numpy_is_read(tmp_path):
    path = tmp_path / "old.model"
    torch.save({"loss": [np.float32(0.5)], "sizes": np.arange(3)}, path, _use_new_zipfile_serialization=False)
    path.write_bytes(path.read_bytes().replace(b"numpy._core", b"numpy.core"))
    content = read_checkpoint(path, trust=False)
    assert content["loss"] == [0.5] and content["sizes"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("notes.txt", "not a Raidionics folder"),
        ("fold_0/checkpoint_final.pth", "damaged"),
        ("pre_processing.ini", "cannot"),
    ],
)
def test_junk_is_refused_by_name(tmp_path, name, message):
    (tmp_path / "peer" / name).parent.mkdir(parents=True)
    (tmp_path / "peer" / name).write_text("junk")
    with pytest.raises(InputError, match=f"peer.*{message}"):
        import_model([tmp_path / "peer"], tmp_path / "model", Choices())
