"""A BIDS data set and its labels -> training cases, by the steps that the participant level takes."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from bidsapp import __version__
from bidsapp.dataset.clinical import NO_SESSION, read_participants, read_patient
from bidsapp.dataset.exams import Exam, Filters, find_exam, find_sessions
from bidsapp.derivatives.layout import MASKS, ExamFiles
from bidsapp.derivatives.masks import find_supplied, read_supplied, require_masks
from bidsapp.errors import InputError
from bidsapp.files import fingerprint, sha256
from bidsapp.imaging.image import Image
from bidsapp.imaging.intensity import with_zero_background
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.workers import Workers
from bidsapp.inference.brain import predict_brain
from bidsapp.inference.manifest import Model
from bidsapp.inference.runtime import Runtime
from bidsapp.inference.tumor import make_stack
from bidsapp.response.surgery import surgical_phases
from bidsapp.training.cases import TrainingCase, brain_case, store_case, stored_case, tumor_case
from bidsapp.workflows.exam import align_sequences

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    bids_dir: Path
    subjects: Sequence[str]
    labels: Sequence[Path]
    filters: Filters
    unlabelled: bool  # whether exams without a mask are wanted too


def prepare_cases(source: Source, model: Model, brain_model: Model, folder: Path, nprocs: int) -> list[TrainingCase]:
    """Cases are kept in `folder`, so a resumed run prepares none again. A labelled exam that fails stops the run."""
    for root in source.labels:
        require_masks(root)
    participants, runtime, cases = read_participants(source.bids_dir), Runtime("cpu", nprocs), []
    with closing(Workers(nprocs)) as workers:
        for subject in source.subjects:
            phases = surgical_phases(read_patient(source.bids_dir, subject, participants))
            for session in find_sessions(source.bids_dir, subject):
                files = ExamFiles(folder, subject, session or NO_SESSION)
                masks = {kind: find_supplied(source.labels, files, kind) for kind in MASKS}
                if not (masks[model.task] or source.unlabelled):
                    continue
                try:
                    exam = find_exam(source.bids_dir, subject, session, source.filters)
                    paths = [*exam.images.values(), *masks["brain"], *masks["tumor"]]
                    made_from = [(path.name, sha256(path)) for path in paths], list(exam.images)
                    phase = phases[files.session_id]
                    key = fingerprint(__version__, model.digest, brain_model.digest, phase, made_from)
                    if stored_case(folder, key) is None:
                        store_case(folder, _case(key, exam, masks, phase, model, brain_model, runtime, workers))
                        logger.info("%s: prepared", exam.images[exam.reference].name)
                    cases.append(stored_case(folder, key))
                except InputError as error:
                    if masks[model.task]:
                        raise
                    logger.warning("an unlabelled exam is left out: %s", error)
    return [case for case in cases if case]


def _case(
    key: str,
    exam: Exam,
    masks: dict[str, list[Path]],
    phase: str | None,
    model: Model,
    brain_model: Model,
    runtime: Runtime,
    workers: Workers,
) -> TrainingCase:
    session_id, path = exam.session or NO_SESSION, exam.images[exam.reference]
    head = with_zero_background(read_image(path))
    labels = _labels(masks[model.task], model.task, head, phase)
    if model.task == "brain":
        return brain_case(key, exam.subject, session_id, head, labels, model)
    if exam.reference != "t1c":
        raise InputError(f"{path.parent}: no post-contrast T1, which a tumor model needs")
    try:
        given = read_supplied(masks["brain"], "brain", head, phase).image if masks["brain"] else None
        brain = given or predict_brain(head, brain_model, runtime)[0]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    images = {name: with_zero_background(read_image(other)) for name, other in exam.images.items() if other != path}
    aligned = {"t1c": head}
    for name, fit in align_sequences(aligned | images, "t1c", brain, workers).items():
        if fit.failed:
            logger.warning("%s could not be aligned, and was left out", exam.images[name])
        else:
            aligned[name] = images[name].moved(fit.moving_to_fixed)
    stack = make_stack(aligned, brain, model.spacing_mm)
    return tumor_case(key, exam.subject, session_id, stack, labels, model, operated=phase == "after")


def _labels(paths: list[Path], kind: str, head: Image, phase: str | None) -> Image | None:
    mask = read_supplied(paths, kind, head, phase) if paths else None
    if mask and mask.origin == "model":
        logger.warning("%s: a network drew it and nobody changed it, so it does not count as a label", paths[0])
        return None
    return mask.image if mask else None
