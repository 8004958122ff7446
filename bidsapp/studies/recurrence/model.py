"""A recurrence model: fitting one, reading one, and its probabilities for an exam."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bidsapp.derivatives.finished import SegmentedExam, read_aligned
from bidsapp.errors import InputError, require_extra
from bidsapp.imaging.align import align_sequences
from bidsapp.imaging.image import Image
from bidsapp.imaging.intensity import brain_preview
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.workers import Workers
from bidsapp.inference.model_folder import Number
from bidsapp.labels import SEQUENCES
from bidsapp.studies.maps import find_series, only_run
from bidsapp.studies.models import StudyManifest, read_study_model
from bidsapp.studies.recurrence.features import feature_names, sequences_of, voxel_features
from bidsapp.studies.recurrence.learners import LEARNERS
from bidsapp.studies.recurrence.prior import DistancePrior
from bidsapp.studies.recurrence.region import Region, Scans, Unsuitable, peritumoral_region, prepare_scans

TASK = "recurrence"


class RecurrenceManifest(StudyManifest):
    features: list[str]
    distance_mm: Number
    distance_prior: DistancePrior | None = None  # the paper's form has none
    training_scans: list[str]  # the SHA-256 of each post-contrast T1


@dataclass(frozen=True)
class RecurrenceModel:
    classifier: str
    content: bytes
    features: list[str]

    def probability(self, scans: Scans) -> np.ndarray:
        """For each voxel of the region, before the distance correction."""
        chosen, back = np.unique(scans.nearest, return_inverse=True)
        table = voxel_features(scans.standardized, scans.mask, self.features, chosen)
        return LEARNERS[self.classifier].predict(self.content, table)[back]


def fit_model(
    classifier: str, table: np.ndarray, labels: np.ndarray, names: Sequence[str], max_features: int, threads: int
) -> tuple[RecurrenceModel, np.ndarray]:
    """Fit on all features, then again on the most important. Returns the model and its features' importance."""
    fit = LEARNERS[classifier].fit
    importance = fit(table, labels, threads)[1]
    kept = np.argsort(-importance, kind="stable")[: min(max_features, np.count_nonzero(importance))]
    if not kept.size:
        raise InputError(f"{classifier} found no split in {len(labels)} voxels; give it more patients")
    content, importance = fit(table[:, kept], labels, threads)
    return RecurrenceModel(classifier, content, [names[column] for column in kept]), importance / importance.sum()


def read_model(folder: Path) -> tuple[RecurrenceModel, RecurrenceManifest]:
    """The model and its manifest."""
    manifest, content = read_study_model(folder, TASK, RecurrenceManifest)
    known = {*feature_names([*SEQUENCES, "adc"]), *LEARNERS}
    if unknown := [name for name in [manifest.classifier, *manifest.features] if name not in known]:
        raise InputError(f"{folder}: its manifest names {unknown[0]}, which this gliometry does not know")
    require_extra(TASK, LEARNERS[manifest.classifier].module)
    return RecurrenceModel(manifest.classifier, content, manifest.features), manifest


def available_sequences(exam: SegmentedExam) -> list[str]:
    aligned = list(exam.record.to_reference)
    return [*aligned, "adc"] if find_series(exam.bids_root, exam.files, "adc") else aligned


def read_sequences(exam: SegmentedExam, brain: Image, sequences: Sequence[str] = ()) -> dict[str, Image]:
    """The post-contrast T1, once it is known to be the one that the masks belong to, and these others."""
    needed = {name: matrix for name, matrix in exam.record.to_reference.items() if name in (*sequences, "t1c")}
    images = read_aligned(exam.bids_root, replace(exam.record, to_reference=needed))
    fresh, saved = brain_preview(images["t1c"], brain).data, read_image(exam.files.preview).data
    if fresh.shape != saved.shape or np.abs(fresh - saved).max() > 1:
        raise InputError(f"{exam.source('t1c')} is not the scan that was segmented; run the participant level again")
    return images


def read_exam(
    exam: SegmentedExam, features: Sequence[str], workers: Workers, *, operated: bool
) -> tuple[Region, Scans]:
    """Only the sequences that the features need."""
    sequences = sequences_of(features)
    if lacking := [name for name in sequences if name not in available_sequences(exam)]:
        raise Unsuitable(f"the model needs {', '.join(lacking)}, which this exam lacks or could not align")
    if not exam.flair_trusted:
        raise Unsuitable("no FLAIR covers the tumor, so the peritumoral region is unreliable")
    region, brain = peritumoral_region(exam.mask("tumor"), operated=operated), exam.mask("brain")
    images = read_sequences(exam, brain, sequences)
    if "adc" in sequences:
        path = only_run(find_series(exam.bids_root, exam.files, "adc"))
        adc = read_image(path)
        fit = align_sequences({"t1c": images["t1c"], "adc": adc}, "t1c", brain, workers)["adc"]
        if fit.failed:
            raise Unsuitable(f"{path.name} could not be aligned with the post-contrast T1")
        images["adc"] = adc.moved(fit.moving_to_fixed)
    return region, prepare_scans({name: images[name] for name in sequences}, brain, region)
