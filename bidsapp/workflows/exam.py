"""One exam on disk: bring its masks, pictures and record up to date."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bidsapp.dataset.exams import Filters, find_exam
from bidsapp.dataset.masks import Mask, placed
from bidsapp.dataset.supplied import SuppliedMasks
from bidsapp.derivatives.editing import update_aligned
from bidsapp.derivatives.layout import MASKS, ExamFiles
from bidsapp.derivatives.masks import (
    MaskChanged,
    adopt_masks,
    mask_hashes,
    read_saved,
    refuse_unzipped_edits,
    write_masks,
)
from bidsapp.derivatives.records import ExamInputs, ExamRecord, read_record, write_record
from bidsapp.derivatives.sidecars import remove_dependent_files, write_exam_sidecars, write_transforms
from bidsapp.derivatives.staleness import exam_is_current, file_stat, recorded_inputs, reusable, same_images
from bidsapp.errors import InputError, report_failure
from bidsapp.files import fingerprint, sha256, write_file, write_json
from bidsapp.imaging.align import Sequences, read_sequences
from bidsapp.imaging.image import Image
from bidsapp.imaging.intensity import brain_preview
from bidsapp.imaging.nifti import encode_image, read_image, require_content
from bidsapp.imaging.resample import resample
from bidsapp.inference.tissues import NO_CONTRAST
from bidsapp.labels import Origin, Phase
from bidsapp.report.exam_panels import exam_panels
from bidsapp.workflows.context import Context
from bidsapp.workflows.given_masks import Given, Offer, persons_masks, require_in_brain
from bidsapp.workflows.segment import Known, Segmented, segment

logger = logging.getLogger(__name__)

TRIES = 3  # while someone keeps saving a mask
RUN_AGAIN = "run the participant level again"


def run_exam(
    files: ExamFiles,
    phase: Phase | None,
    filters: Filters,
    supplied: SuppliedMasks,
    orphans: Sequence[ExamFiles],
    context: Context,
) -> ExamRecord:
    """From today's images, supplied masks and models. A failure is in the record."""

    def work() -> ExamRecord:
        offer = Offer(
            supplied, {kind: file for kind in MASKS if (file := supplied.find(files.subject, files.session_id, kind))}
        )
        inputs = _read_inputs(files, phase, filters, offer, context)
        adopt_masks(files, inputs.source_hashes[inputs.reference], orphans)
        refuse_unzipped_edits(files)
        record = read_record(files) or ExamRecord()
        current = exam_is_current(files, record, inputs) and not record.outdated
        if not current:
            record = _make_exam(files, record, inputs, offer, context)
        update_aligned(context.settings.bids_dir, files, record, wanted=context.settings.save_aligned)
        tumor = (
            f"{record.origins['tumor']} tumor mask" if "tumor" in record.origins else f"brain mask only: {NO_CONTRAST}"
        )
        logger.info(
            "%s: %s (%s; %s)", files.title, "up to date" if current else "done", " ".join(record.to_reference), tumor
        )
        return record

    return _guarded(work, files, context, on_inputs=True)


def refresh_exam(files: ExamFiles, phase: Phase | None, context: Context) -> ExamRecord | None:
    """From the inputs that it was made from, after an edit or a change of its place relative to surgery."""
    record = read_record(files)
    if record is None or (record.error and record.failed_on_inputs):
        return record

    def work() -> ExamRecord:
        inputs = recorded_inputs(record, context.settings.bids_dir, phase)
        refuse_unzipped_edits(files)
        if exam_is_current(files, record, inputs):
            return record
        if not same_images(record, inputs):
            raise InputError(f"an image has changed since the masks were drawn; {RUN_AGAIN}")
        if missing := [kind for kind in record.origins if not files.mask(kind).exists()]:
            raise InputError(f"{files.mask(missing[0])} is gone; {RUN_AGAIN}")
        if "tumor" not in record.models and exam_is_current(files, record, replace(inputs, phase=record.phase)):
            # Only a network's mask hangs on the phase.
            write_record(files, moved := replace(record, phase=phase, key=_studies_key(record, inputs)))
            return moved
        logger.info("%s: a mask or its place relative to surgery has changed, so it is brought up to date", files.title)
        return _make_exam(files, record, inputs, None, context)

    return _guarded(work, files, context, on_inputs=False)


def _guarded(work: Callable[[], ExamRecord], files: ExamFiles, context: Context, *, on_inputs: bool) -> ExamRecord:
    try:
        for _ in range(TRIES - 1):
            with suppress(MaskChanged):
                return work()
        return work()
    except Exception as error:
        cause = context.shareable(report_failure(files.title, error))
        record = replace(read_record(files) or ExamRecord(), error=cause, failed_on_inputs=on_inputs)
        write_record(files, record)
        return record


def _read_inputs(files: ExamFiles, phase: Phase | None, filters: Filters, offer: Offer, context: Context) -> ExamInputs:
    root = context.settings.bids_dir
    exam = find_exam(root, files.subject, files.session_id, filters)
    for path in exam.images.values():
        require_content(path)
    warnings = list(exam.warnings)
    if (
        offer.folders
        and "tumor" not in offer.files
        and (others := offer.folders.near_misses(files.subject, files.session_id))
    ):
        warnings.append(
            f"passed over the supplied {', '.join(others)}: a tumor mask is named *_desc-tumor_dseg, in native space"
        )
    return ExamInputs(
        phase=phase,
        reference=exam.reference,
        sources={name: path.relative_to(root).as_posix() for name, path in exam.images.items()},
        source_hashes={name: sha256(path) for name, path in exam.images.items()},
        offered=offer.described(),
        digests=context.networks.digests,
        input_notes=list(exam.notes),
        input_warnings=warnings,
    )


def _make_exam(
    files: ExamFiles, previous: ExamRecord, inputs: ExamInputs, offer: Offer | None, context: Context
) -> ExamRecord:
    """Without an `offer` the inputs are the recorded ones, and the images may be gone."""
    paths = {name: context.settings.bids_dir / source for name, source in inputs.sources.items()}
    has_images = offer is not None or all(path.exists() for path in paths.values())
    seen = mask_hashes(files)
    if len(paths) > 1 and not reusable(previous, inputs, seen).alignment:
        context.workers.warm_up()
    if has_images:
        sequences = read_sequences(paths, inputs.reference, min(context.networks.models["tumor"].spacing_mm))
    else:
        sequences = _from_preview(files, previous)

    given = persons_masks(files, previous, inputs, offer or Offer(), sequences.head)
    by_person = dict(given.paths)
    can_draw = has_images and (offer is not None or inputs.digests.get("tumor") == context.networks.digests["tumor"])
    known, outdated = _with_earlier_work(files, given, previous, inputs, seen, sequences, can_draw=can_draw)
    if has_images:
        result = segment(
            sequences, str(paths[inputs.reference]), inputs.phase, known, context.networks, context.workers
        )
    else:
        result = _as_recorded(known, previous)
    record = _record(previous, inputs, sequences, given, result, context)
    if "tumor" in by_person:
        outside = require_in_brain(result.masks["tumor"].image, result.masks["brain"].image, by_person["tumor"])
        record = replace(record, warnings=[*record.warnings, *outside])
    record = replace(
        record, outdated=outdated, source_stats={name: file_stat(path) for name, path in paths.items() if path.exists()}
    )
    return _write_exam(files, previous, record, sequences, result, given, seen)


def _with_earlier_work(
    files: ExamFiles,
    given: Given,
    previous: ExamRecord,
    inputs: ExamInputs,
    seen: Mapping[str, str],
    sequences: Sequences,
    *,
    can_draw: bool,
) -> tuple[Known, bool]:
    """Add to `given` the networks' masks that still hold. Also says whether one is kept for want of its network."""
    valid, models = reusable(previous, inputs, seen), {}

    def keep(kind: str) -> None:
        saved = placed(read_saved(files.mask(kind), kind), files.mask(kind), sequences.head, same_scan=True)
        given.keep(kind, files.mask(kind), replace(saved, notes=tuple(previous.mask_notes.get(kind, ()))))
        if kind in previous.models:
            models[kind] = previous.models[kind]

    if "brain" not in given.masks and "brain" in seen and (valid.brain or not can_draw):
        keep("brain")
    same_file = "brain" in seen and seen["brain"] == previous.mask_hashes.get("brain")
    same_offer = "brain" in given.masks and previous.offered.get("brain") == inputs.offered.get("brain")
    aligned = valid.alignment and same_file and ("brain" in given.kept or same_offer)

    outdated = False
    if "tumor" not in given.masks and "tumor" in seen and ((valid.tumor and aligned) or not can_draw):
        keep("tumor")
        outdated = not (valid.tumor and aligned)
    carried = ["uncertainty"] if "tumor" in models else []
    if aligned:
        carried += ["registration", "motion_mm"]
    to_reference = {name: np.array(matrix) for name, matrix in previous.to_reference.items()} if aligned else None
    quality = {name: previous.quality[name] for name in carried if name in previous.quality}
    return Known(given.masks, models, to_reference, quality), outdated


def _from_preview(files: ExamFiles, record: ExamRecord) -> Sequences:
    """The preview stands in for images that are gone, on the grid of a mask that nobody has touched if there is one."""
    hashes = mask_hashes(files)
    kind = min(hashes, key=lambda kind: hashes[kind] != record.mask_hashes.get(kind))
    head = resample(read_image(files.preview), read_saved(files.mask(kind), kind).image.grid)
    return Sequences({record.reference: head}, record.reference, record.space_code)


def _as_recorded(known: Known, record: ExamRecord) -> Segmented:
    tumor: Mask | None = known.masks.get("tumor")
    unknown = record.unknown
    if tumor and tumor.origin == Origin.EDITED:
        unknown = {
            name: why for name, why in record.unknown_as_drawn.items() if name in tumor.unknown or why == NO_CONTRAST
        }
    to_reference = {name: np.array(matrix) for name, matrix in record.to_reference.items()}
    masks = {kind: known.masks[kind] for kind in MASKS if kind in known.masks}
    return Segmented(masks, dict(known.models), to_reference, unknown, record.quality)


def _record(
    previous: ExamRecord, inputs: ExamInputs, sequences: Sequences, given: Given, result: Segmented, context: Context
) -> ExamRecord:
    names = {name: source.rpartition("/")[2] for name, source in inputs.sources.items()}
    notes = [*inputs.input_notes, *sequences.notes]
    notes += [
        f"{names[name]} could not be aligned, and was left out" for name in names if name not in result.to_reference
    ]
    notes += [note for mask in result.masks.values() for note in mask.notes]
    warnings = [*inputs.input_warnings, *sequences.warnings]

    drawn_on = inputs.source_hashes.get(inputs.reference, previous.drawn_on)
    if previous.drawn_on not in ("", drawn_on) and any(
        result.masks[kind].origin != Origin.MODEL for kind in given.kept
    ):
        warnings.append(
            f"the mask and the image may disagree: {names[inputs.reference]} has changed since it was drawn"
        )
        drawn_on = previous.drawn_on
    edited = "tumor" in result.masks and result.masks["tumor"].origin == Origin.EDITED
    newly_drawn = result.models.keys() - given.kept
    return ExamRecord(
        **vars(inputs),
        key=_studies_key(previous, inputs),
        to_reference={name: transform.tolist() for name, transform in result.to_reference.items()},
        origins={kind: mask.origin or Origin.EDITED for kind, mask in result.masks.items()},
        drawn_on=drawn_on,
        models={kind: result.models[kind] for kind in MASKS if kind in result.models},
        supplied_from=given.supplied_from,
        mask_notes={kind: list(mask.notes) for kind, mask in result.masks.items() if mask.notes},
        unknown=result.unknown,
        unknown_as_drawn=previous.unknown_as_drawn if edited else result.unknown,
        device=context.networks.runtime.device if newly_drawn else previous.device,
        space_code=sequences.space_code,
        slice_mm=round(float(sequences.head.grid.spacing_mm.max()), 1),
        quality=dict(sorted(result.quality.items())),
        notes=notes,
        warnings=warnings,
    )


def _studies_key(previous: ExamRecord, inputs: ExamInputs) -> str:
    unchanged = previous.key and previous.phase == inputs.phase and same_images(previous, inputs)
    return previous.key if unchanged else fingerprint(inputs.source_hashes, inputs.phase)


def _write_exam(
    files: ExamFiles,
    previous: ExamRecord,
    record: ExamRecord,
    sequences: Sequences,
    result: Segmented,
    given: Given,
    seen: Mapping[str, str],
) -> ExamRecord:
    """The record goes last. A run that is killed before that leaves one that says so."""
    if files.record.exists():
        write_record(files, replace(previous, error=f"its run was interrupted; {RUN_AGAIN}", failed_on_inputs=True))
    record = replace(record, mask_hashes=write_masks(files, result.masks, given.kept, record.space_code, seen))
    remove_dependent_files(files)
    for name, transform in result.to_reference.items():
        if name != record.reference:
            write_transforms(files, name, record.reference, transform)
    brain, tumor = result.masks["brain"].image, result.masks["tumor"].image if "tumor" in result.masks else None
    shown = sequences.images | sequences.moved(
        {name: result.to_reference[name] for name in result.to_reference if name in sequences.images}
    )
    if len(sequences.images) == len(record.sources) and record.source_stats:
        _write_previews(files, record, shown, brain)
    write_json(files.panels, exam_panels(shown, record.reference, brain, tumor))
    write_exam_sidecars(files, record)
    write_record(files, record)
    return record


def _write_previews(files: ExamFiles, record: ExamRecord, aligned: Mapping[str, Image], brain: Image) -> None:
    paths = {record.reference: files.preview}
    if "flair" in record.to_reference and record.reference != "flair":
        paths["flair"] = files.flair_preview
    else:
        files.flair_preview.unlink(missing_ok=True)
    for name, path in paths.items():
        write_file(path, encode_image(brain_preview(aligned[name], brain), space_code=record.space_code))
