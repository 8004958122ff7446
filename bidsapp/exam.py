"""One exam: images in, masks and pictures out."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from bidsapp import __version__
from bidsapp.context import Context
from bidsapp.dataset.exams import Exam
from bidsapp.dataset.layout import MASKS, ExamFiles, sidecar
from bidsapp.dataset.masks import Mask, find_supplied, given_mask, read_saved, write_mask
from bidsapp.dataset.records import (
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
from bidsapp.imaging.image import Image, canonical, volume_ml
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


def process_exam(exam: Exam, files: ExamFiles, phase: str | None, context: Context) -> tuple[ExamRecord, bool]:
    """The exam's record, and whether any work was needed."""
    settings = context.settings
    supplied = {kind: find_supplied(settings.derivatives, files, kind) for kind in MASKS}
    inputs = [*exam.images.values(), *supplied["brain"], *supplied["tumor"]]
    digests = [model.digest for model in context.models.values()]
    key = fingerprint(__version__, phase, digests, list(exam.images), exam.notes, [_identity(path) for path in inputs])
    record = usable_record(files)
    if record and record.key == key and record.mask_hashes == mask_hashes(files):
        return record, False
    if len(exam.images) > 1:
        context.workers.warm_up()
    return _segment(exam, files, phase, supplied, key, context), True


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


def _identity(path: Path) -> tuple[str, str]:
    require_content(path)
    return path.name, sha256(path)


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
    exam: Exam, files: ExamFiles, phase: str | None, supplied: dict[str, list[Path]], key: str, context: Context
) -> ExamRecord:
    models, runtime, reference = context.models, context.runtime, exam.reference
    images, notes, space_code = _read_images(exam, min(models["tumor"].spacing_mm))
    head = images[reference]
    drawn: dict[str, Model] = {}

    brain = given_mask(files.mask("brain"), supplied["brain"], "brain", head, phase)
    if brain is None:
        try:
            image, stripped = predict_brain(head, models["brain"], runtime)
        except InputError as error:
            raise InputError(f"{exam.images[reference]}: {error}") from error
        brain, drawn["brain"] = Mask(image, "model"), models["brain"]
        notes += ["the skull was already stripped, so the brain mask is the image's own outline"] * stripped

    alignments = align_sequences(images, reference, brain.image, context.workers)
    transforms = {reference: np.eye(4)} | {
        name: fit.moving_to_fixed for name, fit in alignments.items() if not fit.failed
    }
    aligned = {name: images[name].moved(transform) for name, transform in transforms.items()}
    notes += [
        f"{exam.images[name].name} could not be aligned, and was left out" for name in images if name not in aligned
    ]
    stack = make_stack(aligned, brain.image, models["tumor"].spacing_mm)
    quality = {"cut_cm2": cut_area_cm2(brain.image), "brain_ml": volume_ml(brain.image)}
    if alignments:
        quality["registration"] = min(fit.sharpness for fit in alignments.values())
        quality["motion_mm"] = max(fit.motion_mm for fit in alignments.values())

    masks = {"brain": brain}
    if reference == "t1c":
        tumor = given_mask(files.mask("tumor"), supplied["tumor"], "tumor", head, phase)
        if tumor is None:
            if lacking := [SEQUENCE_TITLES[name] for name in models["tumor"].required if name not in aligned]:
                raise InputError(f"{exam.images[reference].parent}: {models['tumor'].name} needs {', '.join(lacking)}")
            segmentation = predict_tumor(stack, brain.image, phase, models["tumor"], runtime)
            tumor, drawn["tumor"] = Mask(segmentation.labels, "model"), models["tumor"]
            quality["uncertainty"] = segmentation.uncertainty
        masks["tumor"] = tumor
    elif files.mask("tumor").exists() and read_saved(files.mask("tumor"), "tumor").origin != "edited":
        # It came from a post-contrast image that is no longer this session's.
        sidecar(files.mask("tumor")).unlink(missing_ok=True)
        files.mask("tumor").unlink()
    labels = masks["tumor"].image if "tumor" in masks else None
    lesion = resample_labels(labels, stack.grid).data > 0 if labels else np.zeros_like(stack.brain)
    quality |= sequence_measures(stack.images, stack.brain, lesion, stack.grid.spacing_mm)

    drawn_on, previous = sha256(exam.images[reference]), read_record(files)
    if previous and previous.drawn_on not in ("", drawn_on) and any(mask.origin == "edited" for mask in masks.values()):
        notes.append(f"the edited mask and the image may disagree: {exam.images[reference].name} has changed since")
        drawn_on = previous.drawn_on
    forget_exam(files)
    for kind, mask in masks.items():
        notes += mask.notes
        if mask.origin != "edited":
            write_mask(files.mask(kind), mask, space_code)
    for name in aligned.keys() - {reference}:
        write_transforms(files, name, reference, transforms[name])
    write_file(files.preview, encode_image(brain_preview(head, brain.image), space_code=space_code))
    shown = {name: aligned.get(name, image) for name, image in images.items()}
    write_json(files.panels, exam_panels(shown, reference, brain.image, labels))
    record = ExamRecord(
        key=key,
        phase=phase,
        reference=reference,
        sources={name: path.relative_to(context.settings.bids_dir).as_posix() for name, path in exam.images.items()},
        to_reference={name: transform.tolist() for name, transform in transforms.items()},
        origins={kind: mask.origin for kind, mask in masks.items()},
        drawn_on=drawn_on,
        mask_hashes=mask_hashes(files),
        models={kind: _provenance(model) for kind, model in drawn.items()},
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
