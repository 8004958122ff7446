"""Training, on simulated heads. It shows that the code learns, not that a model is accurate on patients."""

import json
import shutil
import subprocess
import time
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from helpers import command, gliometry, read_tsv

torch = pytest.importorskip("torch")
pytest.importorskip("monai")

from monai.losses import DiceLoss  # noqa: E402

from bidsapp.demo.phantom import Tumor, simulate_exam  # noqa: E402
from bidsapp.errors import InputError  # noqa: E402
from bidsapp.inference.brain import predict_brain  # noqa: E402
from bidsapp.inference.forward import forward  # noqa: E402
from bidsapp.inference.manifest import bundled_folder, load_model  # noqa: E402
from bidsapp.inference.runtime import Runtime  # noqa: E402
from bidsapp.inference.tumor import make_stack  # noqa: E402
from bidsapp.measure.overlap import dice  # noqa: E402
from bidsapp.training import fit  # noqa: E402
from bidsapp.training.augment import shifted, thick_slices  # noqa: E402
from bidsapp.training.cases import brain_case, tumor_case  # noqa: E402
from bidsapp.training.export import load_weights  # noqa: E402
from bidsapp.training.losses import dice_loss, merged_without_contrast, volume_loss  # noqa: E402
from bidsapp.training.networks import Cascade, build_network  # noqa: E402
from bidsapp.training.recipe import Machine, Recipe  # noqa: E402
from bidsapp.training.samples import Batches, tumor_sample  # noqa: E402
from bidsapp.training.surgery import operate  # noqa: E402
from bidsapp.training.teacher import Teacher, open_teacher  # noqa: E402
from bidsapp.training.train import continuing, held_out_patients, train_model, untrained_model  # noqa: E402

SMALL = Recipe(steps=6, spacing_mm=3, filters=(16, 24, 24), patch_voxels=16, batch_size=4, learning_rate=0.01)
CENTERS_MM = [(28, -20, 22), (-25, 5, 25), (-28, -45, 18), (25, 15, 15)]
RUNTIME = Runtime("cpu", 1)


@pytest.fixture(scope="module")
def heads():
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    return [simulate_exam([Tumor(center, 16, 26)], rng, spacing_mm=3) for center in CENTERS_MM]


def as_case(head, patient, recipe=SMALL, *, labelled=True):
    stack = make_stack(head.images, head.brain, [recipe.spacing_mm] * 3)
    return tumor_case(patient, patient, "n/a", stack, head.labels if labelled else None, untrained_model(recipe))


@pytest.fixture(scope="module")
def cases(heads):
    return [as_case(head, f"sub-{index}", labelled=index < 3) for index, head in enumerate(heads)]


@pytest.fixture(scope="module")
def dataset(heads, tmp_path_factory):
    root = tmp_path_factory.mktemp("lab")
    (root / "dataset_description.json").write_text(json.dumps({"Name": "Simulated", "BIDSVersion": "1.10.1"}))
    for index, head in enumerate(heads):
        images = {"ce-gad_T1w": head.images["t1c"], "FLAIR": head.images["flair"]}
        masks = {"desc-tumor_dseg": head.labels, "desc-brain_mask": head.brain}
        for folder, files in ((root, images), (root / "derivatives/labels", masks)):
            (folder / f"sub-{index}/anat").mkdir(parents=True)
            for name, image in files.items():
                nifti = nib.Nifti1Image(image.data.astype(np.int16), image.affine)
                nib.save(nifti, folder / f"sub-{index}/anat/sub-{index}_{name}.nii.gz")
    return root


def test_a_killed_run_resumes_learns_and_serves_the_participant_level(dataset, tmp_path):
    model, labels = tmp_path / "model", dataset / "derivatives/labels"
    train = ["train", dataset, model, "--labels", labels, "--participant-label", 0, 1, 2, "--steps", 160, "--nprocs", 1]
    train += ["--spacing-mm", 3, "--filters", 16, 24, 24, "--patch-voxels", 16, "--learning-rate", 0.01]
    train += ["--surgery-share", 0, "--device", "cpu", "--checkpoint-seconds", 0.5]
    with subprocess.Popen(command(*train), stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(model.glob("*/fold-0.pt")):
            time.sleep(0.02)
        process.kill()
    assert not (model / "manifest.json").exists()
    log = gliometry(*train)
    assert "resuming at step" in log and "prepared" not in log
    assert sorted(path.name for path in model.iterdir()) == ["fold-0_net-0.onnx", "manifest.json"]
    trained = load_model(model)
    assert (trained.sequences, trained.drawn) == (["t1c", "flair"], ["enhancing", "flair", "necrosis"])
    assert not trained.validated_after_surgery

    gliometry(dataset, tmp_path / "run", "participant", "--participant-label", 3, "--models", model, "--nprocs", 1)
    gliometry("evaluate", tmp_path / "run", labels)
    scores = {row["region"]: float(row["dice"]) for row in read_tsv(tmp_path / "run/group/scores.tsv")}
    assert scores["whole"] > 0.75 and scores["enhancing"] > 0.6
    sidecar = json.loads((tmp_path / "run/sub-3/anat/sub-3_desc-tumor_dseg.json").read_text())
    assert sidecar["Model"]["SHA256"] == trained.files


def checkpoint_weights(work, fold=0):
    return torch.load(work / f"fold-{fold}.pt", weights_only=True)["networks"]


@pytest.mark.parametrize("cascade", [False, True])
def test_onnx_agrees_with_the_torch_network_that_was_trained(cases, tmp_path, cascade):
    model, _ = train_model(cases[:3], replace(SMALL, steps=50, cascade=cascade), Machine(), tmp_path, tmp_path)
    networks = torch.nn.ModuleList([build_network(model)]).eval()
    networks.load_state_dict(checkpoint_weights(tmp_path))
    inputs = cases[3].inputs(model.sequences)[:, :40, :48, :40]
    ours = forward(replace(model, margin_voxels=0), RUNTIME, inputs).argmax(axis=0)
    theirs = networks[0](torch.tensor(inputs)[None])[0].argmax(0).numpy()
    tumor = (ours > 0) | (theirs > 0)
    assert tumor.sum() > 1000 and (ours == theirs)[tumor].mean() >= 0.999


def test_a_resumed_run_gives_the_same_weights_and_refuses_other_settings(cases, tmp_path, monkeypatch):
    recipe, machine = replace(SMALL, cross_pseudo_weight=1.0), Machine(checkpoint_seconds=0)
    whole, _ = train_model(cases, recipe, machine, tmp_path / "whole", tmp_path / "whole")
    save = fit._save

    def save_then_stop(*arguments):
        save(*arguments)
        if arguments[-2] == 5:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fit, "_save", save_then_stop)
        train_model(cases, recipe, machine, tmp_path / "cut", tmp_path / "cut")
    for other_cases, other_recipe in ((cases, replace(recipe, seed=5)), (cases[1:], recipe)):
        with pytest.raises(InputError, match="other settings, data"):
            train_model(other_cases, other_recipe, machine, tmp_path / "cut", tmp_path / "cut")
    resumed, _ = train_model(cases, recipe, machine, tmp_path / "cut", tmp_path / "cut")
    assert resumed.files == whole.files and len(set(whole.files.values())) == 2


def test_unlabelled_exams_count_only_under_cross_pseudo_supervision(cases, tmp_path):
    other = [*cases[:3], replace(cases[3], volume=cases[3].volume[:, ::-1])]
    for weight in (0.0, 1.0):
        recipe, hashes = replace(SMALL, cross_pseudo_weight=weight), []
        for index, chosen in enumerate((cases, other)):
            folder = tmp_path / f"{weight}-{index}"
            hashes.append(train_model(chosen, recipe, Machine(), folder, folder)[0].files)
        assert (hashes[0] != hashes[1]) == bool(weight)
    with pytest.raises(InputError, match="needs exams without a mask"):
        train_model(cases[:3], recipe, Machine(), tmp_path, tmp_path)


def test_no_fold_draws_any_exam_of_a_patient_that_it_is_scored_on(cases, tmp_path, monkeypatch):
    exams = [*cases, *(replace(case, session_id="ses-2", labelled=False) for case in cases[:3])]
    given, draw = {}, Batches._draw

    def spy(self, pool, *arguments):
        given.setdefault(str(self.fold), set()).update(case.patient for case in pool)
        return draw(self, pool, *arguments)

    monkeypatch.setattr(Batches, "_draw", spy)
    model, _ = train_model(exams, replace(SMALL, folds=2, cross_pseudo_weight=1.0), Machine(), tmp_path, tmp_path)
    scored = {(row["participant_id"], row["fold"]) for row in read_tsv(tmp_path / "validation.tsv")}
    assert sorted(patient for patient, _ in scored) == ["sub-0", "sub-1", "sub-2"]
    assert all(patient not in given[fold] and "sub-3" in given[fold] for patient, fold in scored)
    assert len(model.files) == 4
    with pytest.raises(InputError, match="3 patients have labels"):
        held_out_patients(exams, 4, 0)


def test_the_workers_that_feed_a_gpu_draw_the_same_batches(cases):
    steps = fit.Steps(Batches(cases, untrained_model(SMALL), SMALL, 0), 1, False)
    fed = next(fit._feed(steps, 7, Machine("cuda", 2)))
    assert np.array_equal(fed[0][0], steps[7][0][0]) and not np.array_equal(fed[0][0], steps[8][0][0])


def test_time_bounds_a_run(cases, tmp_path):
    recipe = replace(SMALL, steps=10**6, minutes=0.005)
    assert 0 < train_model(cases, recipe, Machine(), tmp_path, tmp_path)[0].provenance["steps"][0] < 200


def test_the_bundled_model_is_fine_tuned_from_its_onnx_file(heads, tmp_path):
    start = load_model(bundled_folder() / "tumor")
    recipe = continuing(Recipe(steps=1, patch_voxels=64, batch_size=1, learning_rate=1e-4, half_size=True), start)
    case = as_case(heads[0], "sub-0", recipe)
    inputs = np.ascontiguousarray(case.inputs(start.sequences)[:, 60:124, 40:104, 50:114])
    before = forward(replace(start, margin_voxels=0, int8_ranges={}), RUNTIME, inputs)
    network = build_network(start).eval()
    load_weights(network, start.folder / "model.onnx")
    assert np.allclose(network(torch.tensor(inputs)[None])[0].detach(), before, atol=1e-3)

    model, _ = train_model([case], recipe, Machine(), tmp_path, tmp_path, start)
    assert (tmp_path / "fold-0_net-0.onnx").stat().st_size < 1.05 * (start.folder / "model.onnx").stat().st_size
    after = forward(replace(model, margin_voxels=0), RUNTIME, inputs)
    assert not np.allclose(after, before, atol=1e-3)
    assert dice(after.argmax(axis=0) > 0, before.argmax(axis=0) > 0) > 0.95 and before.argmax(axis=0).any()
    with pytest.raises(InputError, match="can be fine-tuned"):
        continuing(recipe, replace(start, architecture={}))


def test_a_model_trained_for_integers_gives_nearly_the_same_output(cases, tmp_path):
    model, _ = train_model(cases[:3], replace(SMALL, int8=True, steps=30), Machine(), tmp_path, tmp_path)
    inputs = cases[3].inputs(model.sequences)
    rounded, exact = (forward(one, RUNTIME, inputs) for one in (load_model(tmp_path), replace(model, int8_ranges={})))
    assert 0 < np.abs(rounded - exact).mean() < 0.05 * exact.std()


def test_brain_extraction_is_learnt(heads, tmp_path):
    recipe = replace(SMALL, task="brain", steps=150, spacing_mm=6, patch_voxels=24, batch_size=2)
    cases = [brain_case("", "sub-0", "n/a", heads[0].images["t1c"], heads[0].brain, untrained_model(recipe))]
    train_model(cases, recipe, Machine(), tmp_path, tmp_path)
    brain, _ = predict_brain(heads[1].images["t1c"], load_model(tmp_path), RUNTIME)
    assert dice(brain.data, heads[1].brain.data) > 0.88


def test_the_cascade_feeds_the_flair_map_to_the_second_network():
    torch.manual_seed(0)
    cascade, images = Cascade(4, 5, (8, 8, 8)).eval(), torch.randn(1, 4, 16, 16, 16)
    fed = []
    cascade.enhancing.unet.input_block.register_forward_pre_hook(lambda _, inputs: fed.append(inputs[0]))
    probabilities = cascade(images).exp()
    flair = cascade.flair(images).softmax(1)[:, 1]
    assert torch.allclose(fed[0][:, 32], flair[:, ::2, ::2, ::2], atol=1e-6)
    assert torch.allclose(probabilities[:, 1:].sum(1), flair, atol=1e-6)


def test_deep_supervision_trains_the_coarse_heads(cases, tmp_path):
    train_model(cases, replace(SMALL, steps=1, filters=(8, 8, 8, 8), patch_voxels=32), Machine(), tmp_path, tmp_path)
    assert all(checkpoint_weights(tmp_path)[f"0.heads.{level}.weight"].any() for level in (0, 1))


def test_dice_loss_is_monais():
    generator = torch.Generator().manual_seed(0)
    predicted, truth = torch.rand(2, 3, 50, generator=generator), torch.rand(2, 3, 50, generator=generator).round()
    assert torch.isclose(dice_loss(predicted, truth), DiceLoss(batch=True, smooth_nr=1, smooth_dr=1)(predicted, truth))


def test_the_volume_loss_is_each_patchs_relative_error():
    truth = torch.ones(2, 90)
    assert volume_loss(truth * torch.tensor([[1.2], [0.8]]), truth, 10).item() == pytest.approx(0.18)


def test_without_contrast_the_loss_sees_one_tumor_label():
    logits, inputs = torch.randn(2, 5, 2, 2, 2, generator=torch.Generator().manual_seed(0)), torch.ones(2, 4, 2, 2, 2)
    inputs[1, 1] = 0
    before, after = logits.softmax(1), merged_without_contrast(logits, inputs, untrained_model(SMALL)).softmax(1)
    assert torch.equal(after[0], before[0]) and not after[1, [1, 3]].any()
    assert torch.allclose(after[1, 2], before[1, 1:4].sum(0)) and torch.allclose(after[1, 4], before[1, 4])


def test_patches_keep_images_and_labels_together_and_merge_the_labels_without_contrast(cases):
    rng, model = np.random.default_rng(0), untrained_model(SMALL)
    inputs, targets = map(np.stack, zip(*(tumor_sample(rng, cases[0], model, SMALL) for _ in range(60))))
    seen, given = targets.any(axis=(2, 3, 4)), inputs.any(axis=(2, 3, 4))
    assert (~given)[seen[:, 2]].any(axis=0).all()
    assert not seen[~given[:, 1]][:, [1, 3]].any() and seen[given[:, 1], 3].any()
    assert (targets.sum(axis=1) == 1).all() and 0 < seen[:, 4].mean() < 0.5
    t1c, targets = inputs[given[:, 1], 1], targets[given[:, 1]] == 1
    assert t1c[targets[:, 3]].mean() > 2 and abs(t1c[targets[:, 0]].mean()) < 0.5 and t1c[targets[:, 4]].mean() < -0.5


def test_thick_slices_and_shifts():
    sheet = np.zeros((4, 4, 30), np.float32)
    sheet[..., 14] = 6
    profile = thick_slices(sheet, 2, 6)[0, 0]
    assert profile.sum() == pytest.approx(6) and 0.8 < profile.max() <= 1
    assert shifted(sheet, np.array([0, 0, 1.5]))[0, 0, 14:18].tolist() == [0, 3, 3, 0]


@pytest.mark.parametrize("seed", range(4))
def test_a_complete_resection_leaves_a_cavity_and_no_core(heads, seed):
    head, brain = heads[0], heads[0].brain.data
    images = {name: (image.data / image.data[brain].mean()).astype(np.float32) for name, image in head.images.items()}
    after, labels = operate(np.random.default_rng(seed), images, head.labels.data, brain, 3, complete=True)
    assert (labels[np.isin(head.labels.data, (1, 3))] == 4).all() and not labels[~brain].any()
    assert np.median((after["t1c"] - after["t1"])[labels == 4]) < 0.1
    assert np.array_equal(after["t1c"][:20], images["t1c"][:20])  # the far side is untouched


def test_labels_that_are_not_there_stop_the_run(dataset, tmp_path):
    labels = shutil.copytree(dataset / "derivatives/labels/sub-0", tmp_path / "labels/sub-0").parent
    train = ("train", dataset, tmp_path / "model", "--labels", labels)
    assert "no tumor mask to learn from" in gliometry(*train, "--participant-label", 1, "--nprocs", 1, code=65)
    assert "do not apply" in gliometry(*train, "--from", "bundled", "--cascade", code=65)


def test_a_teacher_sees_the_sequences_that_its_student_lacks(cases, tmp_path):
    class Seeing(Teacher):
        def shares(self, z_scores, brain):
            assert set(z_scores) == {"t1", "t1c", "t2", "flair"}
            return super().shares(z_scores, brain)

    bundled = load_model(bundled_folder() / "tumor")
    student, teacher = untrained_model(SMALL), Seeing(bundled, RUNTIME)
    samples = [tumor_sample(np.random.default_rng(seed), cases[0], student, SMALL, teacher) for seed in range(12)]
    plain = [target for inputs, target in samples if not inputs[student.sequences.index("t1c")].any()]
    assert plain and not any(target[student.labels.index("enhancing")].any() for target in plain)
    assert all(np.allclose(target.sum(axis=0), 1, atol=1e-4) for _, target in samples)
    assert any(((target > 0.05) & (target < 0.95)).any() for _, target in samples)
    soft = torch.full((1, 1, 1000), 0.7)
    assert dice_loss(soft, soft) == pytest.approx(0, abs=1e-6) and dice_loss(torch.ones_like(soft), soft) > 0.1
    with pytest.raises(InputError, match="works at 1 mm"):
        open_teacher(bundled.folder, student, 1)
