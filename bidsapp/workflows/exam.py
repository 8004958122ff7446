"""One exam: images in, masks and pictures out."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from bidsapp import __version__
from bidsapp.dataset.exams import Exam
from bidsapp.derivatives.layout import MASKS, ExamFiles
from bidsapp.derivatives.masks import Mask, find_supplied, given_mask, write_exam_masks
from bidsapp.derivatives.records import (
    ExamRecord,
    forget_exam,
    mask_hashes,
    read_record,
    usable_record,
    write_exam_sidecars,
    write_record,
    write_transforms,
)
from bidsapp.errors import InputError
from bidsapp.files import fingerprint, sha256, write_file, write_json
from bidsapp.imaging.image import Image, canonical
from bidsapp.imaging.intensity import brain_preview, with_zero_background
from bidsapp.imaging.nifti import encode_image, read_image, read_scan, require_content
from bidsapp.imaging.registration import Alignment, make_moving, make_target, register
from bidsapp.imaging.resample import resample, resample_labels
from bidsapp.imaging.workers import Workers
from bidsapp.inference.brain import predict_brain
from bidsapp.inference.manifest import Model
from bidsapp.inference.tumor import Stack, make_stack, predict_tumor
from bidsapp.labels import SEQUENCE_TITLES
from bidsapp.measure.quality import cut_area_cm2, sequence_measures
from bidsapp.report.exam_panels import exam_panels
from bidsapp.workflows.context import Context

logger = logging.getLogger(__name__)


def process_exam(exam: Exam, files: ExamFiles, phase: str | None, context: Context) -> tuple[ExamRecord, bool]:
    """The exam's record, and whether any work was needed."""
    settings = context.settings
    supplied = {kind: find_supplied(settings.derivatives, files, kind) for kind in MASKS}
    inputs = [*exam.images.values(), *supplied["brain"], *supplied["tumor"]]
    hashes = {path: _content_hash(path) for path in inputs}
    digests = [model.digest for model in context.models.values()]
    key = fingerprint(
        __version__, phase, digests, list(exam.images), exam.notes, [(path.name, hashes[path]) for path in inputs]
    )
    record = usable_record(files)
    if record and record.key == key and record.mask_hashes == mask_hashes(files):
        return record, False
    if len(exam.images) > 1:
        context.workers.warm_up()
    return _segment(exam, files, phase, supplied, key, hashes[exam.images[exam.reference]], context), True


def align_sequences(
    images: Mapping[str, Image], reference: str, brain: Image, workers: Workers
) -> dict[str, Alignment]:
    """Register every other image to the reference, side by side."""
    if len(images) == 1:
        return {}
    target = make_target(images[reference], brain)
    jobs = {
        name: workers.submit(register, target, make_moving(image))
        for name, image in images.items()
        if name != reference
    }
    return {name: job.result() for name, job in jobs.items()}


def read_aligned(bids_root: Path, record: ExamRecord) -> dict[str, Image]:
    """A finished exam's sequences, each on its own grid but in the reference's place."""
    return {
        name: with_zero_background(read_image(bids_root / record.sources[name])).moved(np.array(transform))
        for name, transform in record.to_reference.items()
    }


def _content_hash(path: Path) -> str:
    require_content(path)
    return sha256(path)


def _read_images(exam: Exam, model_mm: float) -> tuple[dict[str, Image], list[str], int]:
    """The images, the notes on them, and the reference's space code."""
    images, notes, codes = {}, list(exam.notes), {}
    for name, path in exam.images.items():
        scan = read_scan(path)
        image, codes[name] = with_zero_background(scan.image), scan.space_code
        # Only the reference is ever needed finer than the model sees, and a 0.5 mm scan takes 350 MB.
        if name != exam.reference and image.grid.spacing_mm.max() < model_mm / 1.5:
            image = resample(image, canonical(image).grid.respaced(model_mm))
        images[name] = image
        notes += scan.notes
    return images, notes, codes[exam.reference]


def _segment(
    exam: Exam,
    files: ExamFiles,
    phase: str | None,
    supplied: dict[str, list[Path]],
    key: str,
    drawn_on: str,
    context: Context,
) -> ExamRecord:
    models, runtime, reference = context.models, context.runtime, exam.reference
    images, notes, space_code = _read_images(exam, min(models["tumor"].spacing_mm))
    head = images[reference]
    kinds = list(MASKS) if reference == "t1c" else ["brain"]
    masks = {kind: mask for kind in kinds if (mask := given_mask(files.mask(kind), supplied[kind], kind, head, phase))}
    drawn = [kind for kind in kinds if kind not in masks]

    if "brain" in drawn:
        masks = {"brain": _draw_brain(head, exam.images[reference], context)} | masks
    brain = masks["brain"].image

    alignments = align_sequences(images, reference, brain, context.workers)
    fitted = {name: fit.moving_to_fixed for name, fit in alignments.items() if not fit.failed}
    aligned = {reference: head} | {name: images[name].moved(transform) for name, transform in fitted.items()}
    notes += [
        f"{exam.images[name].name} could not be aligned, and was left out" for name in images if name not in aligned
    ]
    stack = make_stack(aligned, brain, models["tumor"].spacing_mm)
    quality = {"cut_cm2": cut_area_cm2(brain)}
    if alignments:
        quality["registration"] = min(fit.sharpness for fit in alignments.values())
        quality["motion_mm"] = max(fit.motion_mm for fit in alignments.values())

    if "tumor" in drawn:
        if lacking := [SEQUENCE_TITLES[name] for name in models["tumor"].required if name not in aligned]:
            raise InputError(f"{exam.images[reference].parent}: {models['tumor'].name} needs {', '.join(lacking)}")
        segmentation = predict_tumor(stack, brain, phase, models["tumor"], runtime)
        masks["tumor"], quality["uncertainty"] = Mask(segmentation.labels, "model"), segmentation.uncertainty
    tumor = masks["tumor"].image if "tumor" in masks else None
    lesion = resample_labels(tumor, stack.grid).data > 0 if tumor else np.zeros_like(stack.brain)
    quality |= sequence_measures(stack.images, stack.brain, lesion, stack.grid.spacing_mm)

    notes += [note for mask in masks.values() for note in mask.notes]
    previous = read_record(files) or ExamRecord()
    if previous.drawn_on not in ("", drawn_on) and any(mask.origin == "edited" for mask in masks.values()):
        notes.append(f"the edited mask and the image may disagree: {exam.images[reference].name} has changed since")
        drawn_on = previous.drawn_on
    for kind in (kind for kind in drawn if previous.origins.get(kind) == "supplied"):
        logger.warning("%s: no longer supplied by --derivatives, so the network's replaces it", files.mask(kind))

    forget_exam(files)
    write_exam_masks(files, masks, space_code)
    for name, transform in fitted.items():
        write_transforms(files, name, reference, transform)
    write_file(files.preview, encode_image(brain_preview(head, brain), space_code=space_code))
    write_json(files.panels, exam_panels(images | aligned, reference, brain, tumor))
    record = ExamRecord(
        key=key,
        phase=phase,
        reference=reference,
        sources={name: path.relative_to(context.settings.bids_dir).as_posix() for name, path in exam.images.items()},
        to_reference={name: transform.tolist() for name, transform in ({reference: np.eye(4)} | fitted).items()},
        origins={kind: mask.origin for kind, mask in masks.items()},
        drawn_on=drawn_on,
        mask_hashes=mask_hashes(files),
        models={kind: _provenance(models[kind]) for kind in drawn},
        device=runtime.device if drawn else None,
        space_code=space_code,
        slice_mm=round(float(head.grid.spacing_mm.max()), 1),
        flair_usable=_flair_usable(stack, lesion),
        quality={name: round(value, 4) for name, value in quality.items()},
        notes=notes,
    )
    write_exam_sidecars(files, record, supplied)
    write_record(files, record)
    return record


def _draw_brain(head: Image, path: Path, context: Context) -> Mask:
    try:
        image, stripped = predict_brain(head, context.models["brain"], context.runtime)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    note = "the skull was already stripped, so the brain mask is the image's own outline"
    return Mask(image, "model", (note,) if stripped else ())


def _flair_usable(stack: Stack, lesion: np.ndarray) -> bool:
    """A FLAIR that misses part of the tumor, or most of the brain, is as good as none."""
    if "flair" not in stack.images:
        return False
    seen = stack.images["flair"] != 0
    return bool(seen[stack.brain].mean() >= 0.5 and np.count_nonzero(lesion & ~seen) <= 0.05 * np.count_nonzero(lesion))


def _provenance(model: Model) -> dict[str, object]:
    return {
        "Name": model.name,
        "SHA256": model.files,
        "Labels": model.drawn,
        "Sequences": sorted({name for network in model.networks for name in network.sequences}),
        "Digest": model.digest,
        "ValidatedAfterSurgery": model.validated_after_surgery,
    }
