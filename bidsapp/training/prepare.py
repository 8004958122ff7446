"""A BIDS data set and its labels -> training cases, by the steps that the participant level takes."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from bidsapp import __version__
from bidsapp.dataset.clinical import ClinicalTables
from bidsapp.dataset.exams import Exam, Filters, find_exam
from bidsapp.dataset.names import MASK_ENDINGS, find_sessions
from bidsapp.dataset.supplied import SuppliedFile, SuppliedMasks
from bidsapp.errors import InputError
from bidsapp.files import fingerprint, sha256
from bidsapp.imaging.align import align_sequences, read_sequences, usable_transforms
from bidsapp.imaging.image import Image
from bidsapp.imaging.workers import Workers
from bidsapp.inference.brain import predict_brain
from bidsapp.inference.manifest import Model
from bidsapp.inference.runtime import Runtime
from bidsapp.inference.tumor import make_stack
from bidsapp.labels import Origin, Phase
from bidsapp.response.surgeries import find_surgeries
from bidsapp.training.cases import TrainingCase, brain_case, store_case, stored_case, tumor_case

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    bids_dir: Path
    subjects: Sequence[str]
    labels: Sequence[Path]
    filters: Filters
    unlabelled: bool  # whether exams without a mask are wanted too
    mask_labels: str | None = None
    column: Sequence[str] = ()


@dataclass(frozen=True)
class _Preparer:
    model: Model
    brain_model: Model
    supplied: SuppliedMasks
    runtime: Runtime
    workers: Workers

    def key(self, exam: Exam, masks: Mapping[str, SuppliedFile], phase: Phase | None) -> str:
        paths = [*exam.images.values(), *(file.path for file in masks.values())]
        scheme = (
            str(self.supplied.labelling(masks["tumor"]).scheme)
            if self.model.task == "tumor" and "tumor" in masks
            else None
        )
        made_from = [(path.name, sha256(path)) for path in paths], list(exam.images), scheme
        return fingerprint(__version__, self.model.digest, self.brain_model.digest, phase, made_from)

    def case(self, key: str, exam: Exam, masks: Mapping[str, SuppliedFile], phase: Phase | None) -> TrainingCase:
        model, path = self.model, exam.images[exam.reference]
        if model.task == "tumor" and exam.reference != "t1c":
            raise InputError(f"{path.parent}: no post-contrast T1, which a tumor model needs")
        sources = exam.images if model.task == "tumor" else {exam.reference: path}
        sequences = read_sequences(sources, exam.reference, min(model.spacing_mm))
        head = sequences.head
        labels = self._labels(masks[model.task], head, phase) if model.task in masks else None
        if model.task == "brain":
            return brain_case(key, exam.subject, exam.session_id, head, labels, model)

        if "brain" in masks:
            brain = self.supplied.read(masks["brain"], "brain", head, phase).image
        else:
            try:
                brain = predict_brain(head, self.brain_model, self.runtime)[0]
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
        transforms = usable_transforms("t1c", align_sequences(sequences.images, "t1c", brain, self.workers))
        for name in exam.images.keys() - transforms.keys():
            logger.warning("%s could not be aligned, and was left out", exam.images[name])
        stack = make_stack(sequences.moved(transforms), brain, model.spacing_mm)
        return tumor_case(key, exam.subject, exam.session_id, stack, labels, model, operated=phase == Phase.AFTER)

    def _labels(self, file: SuppliedFile, head: Image, phase: Phase | None) -> Image | None:
        mask = self.supplied.read(file, self.model.task, head, phase)
        if mask.origin == Origin.MODEL:
            logger.warning("%s: a network drew it and nobody changed it, so it does not count as a label", file.path)
            return None
        return mask.image


def prepare_cases(source: Source, model: Model, brain_model: Model, folder: Path, nprocs: int) -> list[TrainingCase]:
    """Cases are kept in `folder`, so a resumed run prepares none again. A labelled exam that fails stops the run."""
    supplied, clinical = (
        SuppliedMasks(source.labels, source.mask_labels),
        ClinicalTables(source.bids_dir, source.column),
    )
    supplied.require_sessions(source.bids_dir, source.subjects)
    cases = []
    with closing(Workers(nprocs)) as workers:
        preparer = _Preparer(model, brain_model, supplied, Runtime("cpu", nprocs), workers)
        for subject in source.subjects:
            phases = find_surgeries(clinical.patient(subject)).phases
            for session in find_sessions(source.bids_dir, subject):
                masks = {kind: file for kind in MASK_ENDINGS if (file := supplied.find(subject, session, kind))}
                if model.task not in masks and not source.unlabelled:
                    continue
                try:
                    exam = find_exam(source.bids_dir, subject, session, source.filters)
                    key = preparer.key(exam, masks, phases.get(session))
                    if stored_case(folder, key) is None:
                        store_case(folder, preparer.case(key, exam, masks, phases.get(session)))
                        logger.info("%s: prepared", exam.images[exam.reference].name)
                    cases.append(stored_case(folder, key))
                except InputError as error:
                    if model.task in masks:
                        raise
                    logger.warning("an unlabelled exam is left out: %s", error)
    return [case for case in cases if case]
