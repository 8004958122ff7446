"""The hotspot regions, features and call of one exam, at the participant level."""

import importlib.util
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bidsapp.derivatives.finished import SegmentedExam, read_aligned
from bidsapp.imaging.image import Image, bounding_box, cropped, volume_ml
from bidsapp.imaging.workers import Workers
from bidsapp.inference.model_folder import read_manifest
from bidsapp.labels import ENHANCING, FLAIR
from bidsapp.report.study_panels import REGION_LEGEND, hotspot_panels
from bidsapp.studies.files import StudyFiles, write_exam_table, write_study_image
from bidsapp.studies.hotspots.features import map_features, unknown_features
from bidsapp.studies.hotspots.maps import COMPUTED, Anatomy, Map, parameter_maps
from bidsapp.studies.hotspots.model import read_model
from bidsapp.studies.hotspots.regions import HOTSPOT_PERCENTILE, MIN_WHITE_ML, lesion_regions, white_matter
from bidsapp.studies.hotspots.tables import CALL, FEATURES, feature_rows, sessions_of
from bidsapp.studies.maps import SERIES, content_hashes, find_parameter_maps, find_series

logger = logging.getLogger(__name__)

MASKS = {
    "hotspot": f"Labels 2 and 3 at or above their {HOTSPOT_PERCENTILE}th percentile on the post-contrast T1.",
    "extendededema": "The rest of labels 2 and 3.",
    "nawm": "Normal-appearing white matter of the other hemisphere.",
}
SHOWN = ("md", "mk", "cbv")  # of the computed maps; the others of a series lie in the same place


def inputs(exam: SegmentedExam, roots: Sequence[Path], folder: Path | None) -> list[Any]:
    """What the results depend on, besides the exam."""
    series = [path for kind in SERIES for path in find_series(exam.bids_root, exam.files, kind)]
    supplied = [file.path for file in find_parameter_maps(roots, exam.files).values()]
    can_fit = bool(series) and importlib.util.find_spec("dipy") is not None
    return [content_hashes(exam.bids_root, series, supplied), can_fit, folder and read_manifest(folder)]


def describe_exam(
    exam: SegmentedExam, files: StudyFiles, roots: Sequence[Path], folder: Path | None, workers: Workers
) -> tuple[str, list[Any]]:
    """Write the masks, the features and, given a model, the call. Returns the report's text and panels."""
    model = read_model(folder) if folder else None
    rows, text, panels = _measure(exam, files, roots, workers)
    write_exam_table(files.table(), exam.files, [row | {"phase": exam.record.phase} for row in rows], FEATURES)
    if model:
        # From the saved table, so that `gliometry hotspots predict` says just the same.
        (session,) = sessions_of(feature_rows(files.table())).values()
        call = model.call(session)
        write_exam_table(files.table("call"), exam.files, [call], CALL)
        verdict = f"{call['call']} (score {call['score']:+.2f})" if "call" in call else f"n/a, since {call['reason']}"
        text = f"Call: {verdict}. Model {model.name}. {model.summary} {text}"
    return text, panels


def _measure(
    exam: SegmentedExam, files: StudyFiles, roots: Sequence[Path], workers: Workers
) -> tuple[list[dict[str, Any]], str, list[Any]]:
    def nothing(reason: str) -> list[dict[str, Any]]:
        return [row for name in exam.record.to_reference for row in unknown_features(name, reason)]

    tumor = exam.mask("tumor")
    box = bounding_box(tumor.data)
    labels = tumor.crop(box)
    if not exam.flair_trusted or not np.isin(labels.data, (ENHANCING, FLAIR)).any():
        reason = "nothing enhances or is abnormal on FLAIR" if exam.flair_trusted else "no FLAIR covers the tumor"
        return nothing(reason), f"No regions: {reason}.", []

    aligned, brain = read_aligned(exam.bids_root, exam.record), exam.mask("brain")
    found = lesion_regions(aligned["t1c"].data[box], labels.data)
    regions = {name: labels.with_data(mask) for name, mask in found.items()}
    white, side = white_matter(aligned, brain, tumor)
    drawn = tumor.with_data(np.zeros_like(tumor.data) if white is None else white.data * np.uint8(3))
    drawn.data[box] += found["hotspot"] + found["extended_edema"] * np.uint8(2)
    for value, (label, description) in enumerate(MASKS.items(), 1):
        write_study_image(files.mask(label), drawn.with_data(drawn.data == value), description, exam, Type="ROI")
    text = (
        f"Hotspot {volume_ml(regions['hotspot']):.1f} mL, extended edema {volume_ml(regions['extended_edema']):.1f} mL"
    )
    text += "" if found["enhancing"].any() else " (nothing enhances, so both lie in the FLAIR abnormality)"
    if white is None:
        reason = f"under {MIN_WHITE_ML} mL of normal white matter was found on the {side}"
        return nothing(reason), f"{text}. No features: {reason}.", hotspot_panels(aligned["t1c"], brain, drawn, {})

    supplied = find_parameter_maps(roots, exam.files)
    extra, reasons = parameter_maps(exam, supplied, Anatomy(aligned["t1c"], brain, tumor, workers))
    maps = {name: Map(image, exam.source(name).name) for name, image in aligned.items()} | extra
    rows = _features(maps, reasons, regions, cropped(white))
    for name, made in extra.items():
        if made.computed:
            write_study_image(files.parameter(name), made.image, COMPUTED[name], exam, ComputedFrom=made.source)
    text += f", and {volume_ml(white):.1f} mL of white matter on the {side}: {REGION_LEGEND}."
    text += _account(rows, files.name)
    shown = {name: made.image for name, made in extra.items() if name in SHOWN or not made.computed}
    return rows, text, hotspot_panels(aligned["t1c"], brain, cropped(drawn), shown)


def _features(
    maps: Mapping[str, Map], reasons: Mapping[str, str], regions: Mapping[str, Image], white: Image
) -> list[dict[str, Any]]:
    rows = [
        row | {"source": made.source}
        for name, made in maps.items()
        for row in map_features(name, made.image, regions, white)
    ]
    return rows + [row for name, reason in reasons.items() for row in unknown_features(name, reason)]


def _account(rows: Sequence[Mapping[str, Any]], name: str) -> str:
    """Which maps gave features, and why the others did not. The latter is logged too."""
    known = list(dict.fromkeys(row["map"] for row in rows if row.get("value") is not None))
    lacking = defaultdict(list)
    for one, reason in {row["map"]: row["reason"] for row in rows if row["map"] not in known}.items():
        lacking[reason].append(one)
    notes = [f"No features of {', '.join(names)}: {reason}." for reason, names in lacking.items()]
    for note in notes:
        logger.warning("%s: %s", name, note)
    features = f" Features of {', '.join(known)}." if known else ""
    return " ".join([features, *notes])
