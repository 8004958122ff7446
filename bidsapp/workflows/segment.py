"""One exam in memory: images in, masks and their quality out. The commands and the Python interface share it."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bidsapp.dataset.masks import Mask
from bidsapp.dataset.names import MASK_ENDINGS
from bidsapp.errors import InputError
from bidsapp.imaging.align import Sequences, align_sequences, usable_transforms
from bidsapp.imaging.image import Image
from bidsapp.imaging.resample import resample_labels
from bidsapp.imaging.workers import Workers
from bidsapp.inference.brain import predict_brain
from bidsapp.inference.manifest import Model
from bidsapp.inference.tissues import NO_CONTRAST, NO_FLAIR, flair_covers, unknown_tissues
from bidsapp.inference.tumor import Stack, make_stack, predict_tumor
from bidsapp.labels import LABELS, SEQUENCE_TITLES, Origin, Phase
from bidsapp.measure.quality import cut_area_cm2, modality_measures, sequence_measures
from bidsapp.workflows.networks import Networks

Provenance = dict[str, Any]  # of a model, as a mask's sidecar gives it


@dataclass(frozen=True)
class Known:
    """What a person or an earlier run has settled, and need not be worked out."""

    masks: Mapping[str, Mask] = field(default_factory=dict)  # on the reference's grid
    models: Mapping[str, Provenance] = field(default_factory=dict)  # of those that a network drew
    to_reference: Mapping[str, np.ndarray] | None = None
    quality: Mapping[str, float] = field(default_factory=dict)  # of that alignment and those masks


@dataclass(frozen=True)
class Segmented:
    masks: dict[str, Mask]
    models: dict[str, Provenance]
    to_reference: Mapping[str, np.ndarray]  # of the sequences that could be aligned
    unknown: dict[str, str]  # the tissues that the tumor mask cannot show, and why
    quality: dict[str, float]


def segment(
    sequences: Sequences, name: str, phase: Phase | None, known: Known, networks: Networks, workers: Workers
) -> Segmented:
    """`name` is the reference image's, for messages."""
    masks, models, quality = dict(known.masks), dict(known.models), dict(known.quality)
    if "brain" not in masks:
        masks["brain"], models["brain"] = (
            _draw_brain(sequences.head, name, networks),
            provenance(networks.models["brain"]),
        )
    brain, model = masks["brain"].image, networks.models["tumor"]

    if (to_reference := known.to_reference) is None:
        with ThreadPoolExecutor(1) as beside:
            if "tumor" not in masks:
                # The last registration leaves a core idle. A file that does not open is reported when it is run.
                for file in model.files:
                    beside.submit(networks.runtime.session, model.folder / file, model.int8_ranges.get(file))
            alignments = align_sequences(sequences.images, sequences.reference, brain, workers)
        to_reference = usable_transforms(sequences.reference, alignments)
        if alignments:
            quality["registration"] = min(fit.sharpness for fit in alignments.values())
            quality["motion_mm"] = max(fit.motion_mm for fit in alignments.values())
    stack = make_stack(sequences.moved(to_reference), brain, model.spacing_mm, networks.runtime.threads)

    if "tumor" not in masks and _can_draw_tumor(model, to_reference, name):
        segmentation = predict_tumor(stack, brain, phase, model, networks.runtime)
        masks["tumor"], models["tumor"] = Mask(segmentation.labels, Origin.MODEL), provenance(model)
        quality["uncertainty"] = segmentation.uncertainty

    labels, unknown = np.zeros(stack.brain.shape, np.uint8), {}
    if tumor := masks.get("tumor"):
        labels = resample_labels(tumor.image, stack.grid).data
        unknown = _unknown(tumor, models.get("tumor"), stack, labels)
        masks["tumor"] = replace(tumor, unknown=tuple(unknown))
    quality |= _image_quality(stack, labels, brain)
    ordered = {kind: masks[kind] for kind in MASK_ENDINGS if kind in masks}
    return Segmented(ordered, models, to_reference, unknown, {key: round(value, 4) for key, value in quality.items()})


def provenance(model: Model) -> Provenance:
    return {
        "Name": model.name,
        "SHA256": model.files,
        "Labels": model.drawn,
        "Sequences": sorted({name for network in model.networks for name in network.sequences}),
        "Digest": model.digest,
        "ValidatedAfterSurgery": model.validated_after_surgery,
    }


def _draw_brain(head: Image, name: str, networks: Networks) -> Mask:
    try:
        image, stripped = predict_brain(head, networks.models["brain"], networks.runtime)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    note = "the skull was already stripped, so the brain mask is the image's own outline"
    return Mask(image, Origin.MODEL, notes=(note,) if stripped else ())


def _can_draw_tumor(model: Model, aligned: Collection[str], name: str) -> bool:
    """An exam without contrast needs a FLAIR, and a model that does without contrast; else it gets a brain mask."""
    lacking = [SEQUENCE_TITLES[sequence] for sequence in model.required if sequence not in aligned]
    if "t1c" not in aligned:
        return not lacking and "flair" in aligned and "flair" in model.sequences
    if lacking:
        raise InputError(f"{name}: {model.name} also needs {', '.join(lacking)}")
    return True


def _unknown(tumor: Mask, model: Provenance | None, stack: Stack, labels: np.ndarray) -> dict[str, str]:
    """A network's mask is limited by its labels and by what it saw; a person's by its labels alone."""
    unknown = dict.fromkeys(tumor.unknown, f"the mask has no label for {' or '.join(tumor.unknown)}")
    if tumor.origin == Origin.MODEL:
        seen = set(stack.images) & set(model["Sequences"] if model else stack.images)
        if not flair_covers(stack.images, stack.brain, labels > 0):
            seen.discard("flair")
        limits = unknown_tissues(model["Labels"] if model else LABELS, seen)
        return limits if model else unknown | limits
    if "flair" in unknown and (labels == LABELS["flair"]).any():
        unknown["flair"] = NO_FLAIR
    return unknown if "t1c" in stack.images else unknown | {"enhancing": NO_CONTRAST}


def _image_quality(stack: Stack, labels: np.ndarray, brain: Image) -> dict[str, float]:
    spacing_mm = stack.grid.spacing_mm
    return {
        "cut_cm2": cut_area_cm2(brain),
        **sequence_measures(stack.images, stack.brain, labels, spacing_mm),
        **modality_measures(stack.images, stack.brain, spacing_mm),
    }
