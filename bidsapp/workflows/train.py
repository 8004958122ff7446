"""Train a network on a BIDS data set: prepare the cases, fit, export and cross-validate."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from bidsapp.cohort.scores import summarize, summary_text
from bidsapp.derivatives.layout import check_output_folder
from bidsapp.errors import InputError
from bidsapp.inference.manifest import bundled_folder, load_model
from bidsapp.inference.model_folder import refuse_existing_model
from bidsapp.inference.runtime import require_one_cudnn
from bidsapp.training.prepare import Source, prepare_cases
from bidsapp.training.recipe import Machine, Recipe
from bidsapp.training.teacher import open_teacher
from bidsapp.training.train import continuing, train_model, untrained_model

logger = logging.getLogger(__name__)

WORK = "training-work"


def run_training(
    source: Source,
    folder: Path,
    recipe: Recipe,
    machine: Machine,
    start_folder: Path | None,
    teacher_folder: Path | None,
) -> str:
    """Write the model folder, or resume doing so. Returns the cross-validated scores as text, if there are any."""
    machine = replace(machine, device=_torch_device(machine.device))
    start = load_model(start_folder) if start_folder else None
    if start:
        recipe = continuing(recipe, start)
    work, untrained = folder / WORK, untrained_model(recipe)
    teacher = open_teacher(teacher_folder, untrained, machine.nprocs) if teacher_folder else None
    check_output_folder(source.bids_dir, folder)
    # A run that was killed while it scored its folds has both a manifest and a work folder.
    if not work.exists():
        refuse_existing_model(folder)

    try:
        with FileLock(work / "lock", timeout=0):
            cases = prepare_cases(source, untrained, load_model(bundled_folder() / "brain"), work, machine.nprocs)
            cases = [case for case in cases if case.labelled or source.unlabelled]
            if not any(case.labelled for case in cases):
                raise InputError(f"{source.labels[0]}: no {recipe.task} mask to learn from, for any chosen exam")
            logger.info("training on %d exams, device %s", len(cases), machine.device)
            _, scores = train_model(cases, recipe, machine, folder, work, start, teacher)
    except Timeout:
        raise InputError(f"{folder}: another job is training this model") from None
    # It holds copies of the scans, which must not travel with the model.
    shutil.rmtree(work)
    return summary_text(summarize(scores)) if scores else ""


def _torch_device(requested: str) -> str:
    if requested != "cpu" and torch.cuda.is_available():
        require_one_cudnn()
        return "cuda"
    if requested == "cuda":
        raise InputError("--device cuda: this torch finds no CUDA device")
    return "cpu"
