"""Cases in, a model folder out: folds, fitting, export and cross-validation."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from bidsapp import __version__
from bidsapp.cohort.scores import SCORE_COLUMNS, SUMMARY_COLUMNS, Score, score_masks, summarize
from bidsapp.derivatives.columns import write_described
from bidsapp.errors import InputError
from bidsapp.files import fingerprint
from bidsapp.imaging.image import Grid
from bidsapp.inference.forward import forward
from bidsapp.inference.int8 import measure_ranges
from bidsapp.inference.manifest import Model, write_model
from bidsapp.inference.model_folder import FORMAT_VERSION
from bidsapp.inference.necrosis import ENCLOSURE
from bidsapp.inference.runtime import Runtime
from bidsapp.inference.slices import SHARPENING
from bidsapp.labels import LABELS, SEQUENCES
from bidsapp.training.cases import TrainingCase
from bidsapp.training.export import export_onnx, load_weights
from bidsapp.training.fit import fit
from bidsapp.training.networks import ARCHITECTURES, PATCH_MULTIPLE, build_network
from bidsapp.training.recipe import BIAS_DEGREES, Machine, Recipe
from bidsapp.training.samples import Batches
from bidsapp.training.teacher import Teacher

logger = logging.getLogger(__name__)

VALIDATION_COLUMNS = {name: meaning for name, meaning in SCORE_COLUMNS.items() if name != "mask_origin"} | {
    "fold": "The fold that held the patient out, and whose networks made the mask."
}


def untrained_model(recipe: Recipe) -> Model:
    """The manifest of a model that is yet to be trained."""
    tumor = recipe.task == "tumor"
    smallest = 2 ** (len(recipe.filters) + 1)
    if recipe.patch_voxels % PATCH_MULTIPLE or recipe.patch_voxels < smallest:
        raise InputError(
            f"--patch-voxels must be a multiple of {PATCH_MULTIPLE}, from {smallest} for this many --filters"
        )
    return Model(
        folder=Path(),
        format_version=FORMAT_VERSION,
        name="",
        task="tumor" if tumor else "brain",
        files={},
        sequences=list(SEQUENCES) if tumor else ["any"],
        required=[],
        thick_slice_sharpening=SHARPENING if tumor else 0,
        bias_degrees=[BIAS_DEGREES[name] for name in SEQUENCES] if tumor else None,
        spacing_mm=[recipe.spacing_mm] * 3,
        normalization="zscore_brain" if tumor else "head_scale",
        output="softmax" if tumor else "distance_mm",
        labels=["background", *LABELS] if tumor else ["brain"],
        crop="brain" if tumor else "image",
        size_multiple=2,
        margin_voxels=2 if tumor else 4,
        architecture={"name": "Cascade" if recipe.cascade else "FoldedUNet", "filters": list(recipe.filters)},
    )


def continuing(recipe: Recipe, start: Model) -> Recipe:
    """The recipe with the shape of the model that it fine-tunes."""
    if start.task != recipe.task or start.architecture.get("name") not in ARCHITECTURES:
        raise InputError(f"{start.folder}: only a bundled or trained {recipe.task} model can be fine-tuned as one")
    cascade, filters = start.architecture["name"] == "Cascade", tuple(start.architecture["filters"])
    return replace(recipe, spacing_mm=start.spacing_mm[0], filters=filters, cascade=cascade)


def held_out_patients(cases: Sequence[TrainingCase], folds: int, seed: int) -> list[set[str]]:
    """For each fold, the patients that it never sees, not even in an unlabelled exam."""
    patients = sorted({case.patient for case in cases if case.labelled})
    if len(patients) < folds:
        raise InputError(f"{len(patients)} patients have labels, but {folds} folds need at least {folds}")
    order = np.random.default_rng(seed).permutation(patients).tolist()
    return [set(order[fold::folds]) for fold in range(folds)] if folds > 1 else [set()]


def train_model(
    cases: Sequence[TrainingCase],
    recipe: Recipe,
    machine: Machine,
    folder: Path,
    work: Path,
    start: Model | None = None,
    teacher: Teacher | None = None,
) -> tuple[Model, list[Score]]:
    """The model, and each labelled case's scores from the fold that held it out. Checkpoints go to `work`."""
    torch.set_num_threads(machine.nprocs)
    held_out = held_out_patients(cases, recipe.folds, recipe.seed)
    model = _fitted_to(untrained_model(recipe), cases, recipe, start)
    key = fingerprint(
        asdict(recipe), [case.key for case in cases], start and start.digest, teacher and teacher.model.digest
    )
    subsets = [[case for case in cases if case.patient not in patients] for patients in held_out]
    if recipe.cross_pseudo_weight and any(all(case.labelled for case in subset) for subset in subsets):
        raise InputError("cross-pseudo supervision needs exams without a mask, in every fold's training patients")
    members = 1 if recipe.cross_pseudo_weight is None else 2
    names = [[f"fold-{fold}_net-{member}.onnx" for member in range(members)] for fold in range(recipe.folds)]
    files: dict[str, bytes] = {}
    ranges: dict[str, dict[str, list[float]]] = {}
    steps = []
    for fold, subset in enumerate(subsets):
        torch.manual_seed(recipe.seed * 1000 + fold)
        networks = nn.ModuleList(build_network(model) for _ in range(members))
        if start:
            for index, network in enumerate(networks, fold * members):
                load_weights(network, start.folder / list(start.files)[index % len(start.files)])
        batches = Batches(subset, model, recipe, fold, teacher)
        steps.append(fit(networks, batches, machine, work / f"fold-{fold}.pt", key, tuned=start is not None))
        example = (len(model.sequences), *[2 ** (len(recipe.filters) + 1)] * 3)
        files |= {
            name: export_onnx(network, example, half=recipe.half_size) for name, network in zip(names[fold], networks)
        }
        if recipe.int8:
            ranges |= {name: measure_ranges(files[name], batches.examples(), machine.nprocs) for name in names[fold]}

    provenance = {
        "trained_by": f"gliometry {__version__}",
        "recipe": asdict(recipe),
        "steps": steps,
        "fine_tuned_from": start and {"name": start.name, "digest": start.digest},
        "taught_by": teacher and {"name": teacher.model.name, "digest": teacher.model.digest},
        "patients": len({case.patient for case in cases}),
        "labelled_exams": sum(case.labelled for case in cases),
        "labelled_exams_after_surgery": sum(case.labelled and case.operated for case in cases),
        "unlabelled_exams": sum(not case.labelled for case in cases),
    }
    fields = {name: value for name, value in asdict(model).items() if name != "folder"}
    fields |= {"name": folder.resolve().name, "int8_ranges": ranges, "provenance": provenance}
    model = write_model(folder, files, fields)
    runtime, scores = Runtime("cpu", machine.nprocs), []
    for fold, patients in enumerate(held_out):
        own = replace(model, files={name: model.files[name] for name in names[fold]})
        unseen = [case for case in cases if case.labelled and case.patient in patients]
        scores += [row | {"fold": fold} for case in unseen for row in score_case(own, case, runtime)]
    if scores:
        write_described(folder / "validation.tsv", scores, VALIDATION_COLUMNS)
        write_described(folder / "validation_summary.tsv", summarize(scores), SUMMARY_COLUMNS)
    return model, scores


def score_case(model: Model, case: TrainingCase, runtime: Runtime) -> list[Score]:
    """The exported network against the labels, on the model's grid and with no rule applied after it."""
    output = forward(model, runtime, case.inputs(model.sequences))
    if model.task == "brain":
        found, truth = output[0] > 0, case.brain
    else:
        values = np.array(model.label_values, np.uint8)
        found, truth = values[output.argmax(axis=0)] * case.brain, case.target.astype(np.uint8)
    rows = score_masks(found, truth, Grid(found.shape, np.diag([*model.spacing_mm, 1])), model.task)
    return [{"participant_id": case.patient, "session_id": case.session_id} | row for row in rows]


def _fitted_to(model: Model, cases: Sequence[TrainingCase], recipe: Recipe, start: Model | None) -> Model:
    """A new model claims only the sequences and labels that it was shown."""
    if model.task == "brain":
        return model
    labelled = [case for case in cases if case.labelled]
    values = {value for case in labelled for value in np.unique(case.target.astype(np.uint8)).tolist()}
    shown = {name for name, value in LABELS.items() if value in values}
    if start:
        # Fine-tuning on masks that leave a tissue out teaches the network that it is background.
        if lost := set(start.drawn) - shown - {"cavity"}:
            logger.warning("no mask has %s, which the model will learn not to find", " or ".join(sorted(lost)))
        model = replace(model, labels=start.labels, speck_ml=start.speck_ml, thick_slice_logit=start.thick_slice_logit)
        return _reading(model, start.sequences)
    if "enhancing" not in shown:
        raise InputError("no mask has enhancing tumor (label 3), which a tumor model must learn")
    if recipe.surgery_share and not all(case.operated for case in labelled):
        shown.add("cavity")
    sequences = [name for name in model.sequences if any(case.spread[name] for case in labelled)]
    return _reading(replace(model, labels=["background", *(name for name in LABELS if name in shown)]), sequences)


def _reading(model: Model, sequences: list[str]) -> Model:
    """The model with these input channels. It can do without contrast if it can learn the FLAIR abnormality."""
    contrast_optional = "flair" in model.labels and bool({"t2", "flair"} & set(sequences))
    return replace(
        model,
        sequences=sequences,
        required=[] if contrast_optional else ["t1c"],
        bias_degrees=[BIAS_DEGREES[name] for name in sequences],
        necrosis_enclosure=ENCLOSURE if "flair" in model.labels else 0,
    )
