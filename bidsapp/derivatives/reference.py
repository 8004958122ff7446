"""Score a run's masks against reference masks."""

import logging
from collections.abc import Sequence
from pathlib import Path

from bidsapp.cohort.scores import Score, score_masks
from bidsapp.dataset.names import find_sessions
from bidsapp.dataset.supplied import SuppliedMasks
from bidsapp.derivatives.layout import MASKS, ExamFiles
from bidsapp.derivatives.masks import read_saved
from bidsapp.derivatives.records import read_record
from bidsapp.errors import InputError
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.resample import resample

# A region is scored only if both masks can show these tissues.
NEEDS = {"whole": {"flair"}, "core": {"necrosis", "enhancing"}, "enhancing": {"enhancing"}, "cavity": {"cavity"}}


def score_run(
    output_root: Path, reference_root: Path, subjects: Sequence[str], mask_labels: str | None = None
) -> tuple[list[Score], list[Path]]:
    """A row for each session and region that both have a mask of; and the masks that the run failed to make."""
    references = SuppliedMasks([reference_root], mask_labels)
    if reference_root.resolve() == output_root.resolve():
        raise InputError(f"{reference_root}: a run cannot be its own reference")
    exams = [
        ExamFiles(output_root, name, session) for name in subjects for session in find_sessions(reference_root, name)
    ]
    rows, unscored = [], []
    for files in exams:
        for kind in MASKS:
            if (supplied := references.find(files.subject, files.session_id, kind)) is None:
                continue
            # A mask left over from before a failure does not count.
            record = read_record(files)
            if record is None or record.error or kind not in record.origins or not files.mask(kind).exists():
                logging.getLogger(__name__).warning(
                    "%s: the run has no such mask, so %s is not scored", files.mask(kind), supplied.path.name
                )
                unscored.append(files.mask(kind))
                continue
            mask = read_saved(files.mask(kind), kind)
            grid, contrast = mask.image.grid, record.reference == "t1c"
            # The intensities only serve to check labels that nobody named.
            head = resample(read_image(files.preview), grid)
            reference = references.read(supplied, kind, head, record.phase, contrast=contrast)
            unknown = set(reference.unknown) if contrast else {*reference.unknown, "enhancing"}
            exam = {"participant_id": files.subject, "session_id": files.session_id, "mask_origin": mask.origin}
            scores = score_masks(mask.image.data, reference.image.data, grid, kind)
            rows += [exam | row for row in scores if not NEEDS.get(row["region"], set()) & unknown]
    return rows, unscored
