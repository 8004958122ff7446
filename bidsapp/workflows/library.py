"""What the Python interface does: nibabel images and DataFrames in and out, around the commands' own steps."""

import gzip
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.spatialimages import SpatialImage

from bidsapp.cohort.patients import PatientRow, patient_row
from bidsapp.cpus import allocated_cpus
from bidsapp.dataset.label_schemes import SCHEMES, LabelScheme, parse_scheme
from bidsapp.dataset.masks import Mask, absent_tissues, encode_mask, labels_in, read_mask
from bidsapp.dataset.supplied import Labelling, relabelled
from bidsapp.demo import phantom
from bidsapp.errors import InputError
from bidsapp.files import fingerprint, sha256
from bidsapp.imaging.align import read_sequences, reference_sequence
from bidsapp.imaging.image import volume_ml
from bidsapp.imaging.nifti import InMemory, Source, read_grid, source_name
from bidsapp.imaging.workers import Workers
from bidsapp.labels import CAVITY, ENHANCING, NO_SESSION, SEQUENCE_TITLES, Origin, Phase
from bidsapp.measure.burden import measure_tumor
from bidsapp.measure.quality import QualityMeasures, doubts
from bidsapp.measure.rows import LesionRow, lesion_row
from bidsapp.measure.tracking import track_lesions
from bidsapp.response.records import Timepoint
from bidsapp.response.rows import PeriodRow, ResponseRow
from bidsapp.settings import Criteria, RanoVersion
from bidsapp.tables.clinical_words import TIMEPOINTS
from bidsapp.tables.read import Lines
from bidsapp.tables.records import chosen_columns, record_cells
from bidsapp.workflows.networks import Networks
from bidsapp.workflows.respond import assess_visits
from bidsapp.workflows.segment import Known, segment


@dataclass(frozen=True)
class Exam:
    """Both masks lie on the grid of the post-contrast T1, or without one on the finest sequence's."""

    brain: nib.Nifti1Image
    tumor: nib.Nifti1Image  # 1 necrosis, 2 FLAIR abnormality, 3 enhancing, 4 cavity
    sequences: tuple[str, ...]  # those that were used
    unknown: Mapping[str, str]  # the tissues that this mask cannot show, and why
    warnings: tuple[str, ...]  # the quality checks that deserve a look


@dataclass(frozen=True)
class Measurement:
    volumes: Mapping[str, float | None]  # by the names of the burden table's columns
    lesions: pd.DataFrame  # with the lesion table's columns
    diameters: Mapping[str, float | None]  # spd_mm2; or, without contrast, those of the FLAIR abnormality


@dataclass(frozen=True)
class Response:
    visits: pd.DataFrame  # with the columns of response.tsv, in the order of the input
    patients: pd.DataFrame  # with those of survival.tsv
    periods: pd.DataFrame  # with those of periods.tsv


def segment_images(
    images: Mapping[str, Any], timepoint: str | None, model_roots: Sequence[Path], device: str, nprocs: int | None
) -> Exam:
    sources = {name: _source(image, f"the {name} image") for name, image in images.items() if image is not None}
    if not sources.keys() & {"t1c", "flair"}:
        raise InputError("a tumor mask needs at least t1c or flair")
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"device is {device!r}, but must be auto, cpu or cuda")
    phase, nprocs = _phase(timepoint), nprocs or allocated_cpus()
    networks = _networks(model_roots, device, nprocs)
    reference = (
        "t1c" if "t1c" in sources else reference_sequence({name: read_grid(one) for name, one in sources.items()})
    )
    with closing(Workers(nprocs)) as workers:
        if len(sources) > 1:
            workers.warm_up()
        sequences = read_sequences(sources, reference, min(networks.models["tumor"].spacing_mm))
        result = segment(sequences, source_name(sources[reference]), phase, Known(), networks, workers)
    if "tumor" not in result.masks:
        raise InputError(f"{networks.models['tumor'].name} cannot draw a tumor from {', '.join(result.to_reference)}")

    measures = replace(QualityMeasures(**result.quality), brain_ml=volume_ml(result.masks["brain"].image))
    warnings = [warning for doubt, warning in doubts(measures) if doubt >= 1]
    warnings += [
        f"the {SEQUENCE_TITLES[name]} could not be aligned" for name in sources if name not in result.to_reference
    ]
    brain, tumor = (
        nib.Nifti1Image.from_bytes(gzip.decompress(encode_mask(result.masks[kind], sequences.space_code)))
        for kind in ("brain", "tumor")
    )
    return Exam(brain, tumor, tuple(result.to_reference), result.unknown, (*warnings, *sequences.warnings))


def measure_mask(tumor: Any, labels: str | Mapping[int, str] | None) -> Measurement:
    source = _source(tumor, "the tumor mask")
    mask = read_mask(source, "tumor")
    if labels is not None or mask.origin is None:
        mask = _in_own_labels(mask, labels, source_name(source))
    elif mask.image.data.max() > CAVITY:
        raise InputError(f"{source_name(source)}: it has label {mask.image.data.max()}, but tumor labels are 1 to 4")
    found = measure_tumor(
        mask.image, absent_tissues(mask.unknown, mask.image) if mask.origin == Origin.EDITED else mask.unknown
    )
    tracks = track_lesions({NO_SESSION: [finding.points_mm for finding in found.lesions]})[NO_SESSION]
    rows = [lesion_row("", NO_SESSION, finding, track) for finding, track in zip(found.lesions, tracks)]
    lesions = _frame(rows, LesionRow, omit=("participant_id", "session_id"))
    return Measurement(vars(found.volumes), lesions, {"spd_mm2": found.spd_mm2, **vars(found.flair)})


def respond_to_visits(
    visits: Any, rano: str, confirmation_days: float, landmark_days: float, columns: Mapping[str, str]
) -> Response:
    if str(rano) not in list(RanoVersion):
        raise InputError(f"rano is {rano!r}, but must be {' or '.join(RanoVersion)}")
    source = _lines(visits) if isinstance(visits, pd.DataFrame) else Path(visits)
    options = [f"{name}={header}" for name, header in columns.items()]
    responses = assess_visits(source, Criteria(RanoVersion(str(rano)), confirmation_days), options)
    return Response(
        _frame(responses.rows, ResponseRow),
        _frame([patient_row(assessment, landmark_days) for assessment in responses.assessments], PatientRow),
        _frame([period for assessment in responses.assessments for period in assessment.periods], PeriodRow),
    )


def simulate_exam() -> dict[str, nib.Nifti1Image]:
    """A simulated head with a ring-enhancing tumor, to try things on: its `t1`, `t1c`, `t2` and `flair`."""
    made = phantom.simulate_exam([phantom.Tumor((27, -44, 27), 17, 27)], np.random.default_rng(0))
    return {name: nib.Nifti1Image(image.data, image.affine) for name, image in made.images.items()}


def _source(image: Any, name: str) -> Source:
    if isinstance(image, str | PathLike):
        return Path(image)
    if not isinstance(image, SpatialImage) or image.affine is None:
        raise InputError(f"{name} must be a path, or a nibabel image with an affine; it is a {type(image).__name__}")
    if type(image) in (nib.AnalyzeImage, nib.Spm99AnalyzeImage, nib.Spm2AnalyzeImage):
        raise InputError(f"{name} is in the Analyze format, so left and right are unknown")
    return InMemory(image, name)


def _phase(timepoint: str | None) -> Phase | None:
    if timepoint is not None and not TIMEPOINTS.knows(timepoint):
        raise InputError(f"timepoint is {timepoint!r}, but must be one of: {TIMEPOINTS.examples}")
    if (stated := timepoint and TIMEPOINTS.meaning(timepoint)) is None:
        return None
    return Phase.BEFORE if stated == Timepoint.PREOP else Phase.AFTER


def _networks(model_roots: Sequence[Path], device: str, nprocs: int) -> Networks:
    """A loop over exams opens each network once, but notices a model that was trained again in between."""
    manifests = fingerprint([sha256(path) for path in Networks(model_roots).manifests.values()])
    return _opened_networks(tuple(root.resolve() for root in model_roots), device, nprocs, manifests)


@lru_cache(1)
def _opened_networks(model_roots: tuple[Path, ...], device: str, nprocs: int, _manifests: str) -> Networks:
    return Networks(model_roots, device, nprocs)


def _in_own_labels(mask: Mask, labels: str | Mapping[int, str] | None, name: str) -> Mask:
    scheme: LabelScheme = SCHEMES["gliometry"]
    if isinstance(labels, Mapping):
        scheme = parse_scheme(",".join(f"{number}={tissue}" for number, tissue in labels.items() if number))
    elif labels is not None:
        scheme = parse_scheme(labels)
    elif (numbers := labels_in(mask.image)) and ENHANCING not in numbers:
        # There is no scan here to hold a guess against.
        raise InputError(
            f"{name}: it has no label 3, so its numbers are in doubt; pass labels=, one of {', '.join(SCHEMES)}"
        )
    if mask.origin in (Origin.MODEL, Origin.SUPPLIED) and scheme.meanings == SCHEMES["gliometry"].meanings:
        return mask
    return relabelled(mask, Labelling(scheme), name)


def _lines(frame: pd.DataFrame) -> Lines:
    """As the cells of a file, whose line 2 is the first row. An index with a name counts as columns."""
    if any(frame.index.names):
        frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])

    def text(value: Any) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, float | np.floating):
            # Four decimals, since three could pass for thousands.
            whole = float(value).is_integer()
            return f"{value:.0f}" if whole else np.format_float_positional(value, min_digits=4)
        return str(value).strip()

    rows = {number: list(map(text, row)) for number, row in enumerate(frame.itertuples(index=False), 2)}
    return {1: list(map(str, frame.columns))} | {number: cells for number, cells in rows.items() if any(cells)}


def _frame(records: Iterable[Any], record_type: type, omit: Collection[str] = ()) -> pd.DataFrame:
    """Numbers as floats or integers, words as plain text, and what is unknown as missing."""
    columns = chosen_columns(record_type, omit)
    cells = record_cells(records, columns)
    series = {}
    for index, column in enumerate(columns):
        values = [row[index] for row in cells]
        if issubclass(column.kind, str):
            series[column.name] = pd.Series([None if value is None else str(value) for value in values], dtype=object)
        elif column.kind is float or (column.kind is int and None in values):
            series[column.name] = pd.Series(values, dtype=float)
        else:
            series[column.name] = pd.Series(values, dtype=object if None in values else column.kind)
    return pd.DataFrame(series)
