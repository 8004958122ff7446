"""Labels with no drawing: the peritumoral voxels that enhance at recurrence."""

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from bidsapp import __version__
from bidsapp.derivatives.locks import exclusive
from bidsapp.derivatives.sidecars import own_uri
from bidsapp.files import fingerprint
from bidsapp.imaging.deformable import painted_over, register_deformably
from bidsapp.imaging.image import cropped, points_mm
from bidsapp.imaging.intensity import brain_preview
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.workers import Workers
from bidsapp.labels import CAVITY, ENHANCING, REGIONS
from bidsapp.studies.files import StudyFiles, read_result, remove_results, write_result, write_study_image
from bidsapp.studies.recurrence.model import read_sequences
from bidsapp.studies.recurrence.pairs import Pair
from bidsapp.studies.recurrence.region import Region, Unsuitable, on_grid

STUDY = "regrowth"


def regrowth(pair: Pair, region: Region, workers: Workers) -> tuple[np.ndarray, float]:
    """Whether each voxel of the region later enhanced, and the registration's correlation. It is saved for reuse."""
    postop, later = pair.postop, pair.recurrence
    files, key = StudyFiles(postop.files, STUDY), fingerprint(__version__, later.record.key, later.record.mask_hashes)
    with exclusive(postop.files.root, pair.subject):
        stored = read_result(files, postop.record)
        if stored and stored["key"] == key:
            return read_image(files.mask()).data[region.mask.data] > 0, stored["correlation"]

        remove_results(files)
        labels, brain = later.mask("tumor"), later.mask("brain")
        core = labels.with_data(np.isin(labels.data, REGIONS["core"]))
        head = painted_over(read_sequences(later, brain)["t1c"], core.data, brain.data & (labels.data != CAVITY))
        fixed, moving = read_image(postop.files.preview), brain_preview(head, brain)
        warp = workers.submit(register_deformably, fixed, moving, cropped(core, 4)).result()
        if warp.failure or warp.correlation is None:
            raise Unsuitable(
                f"{later.files.session_id} was not registered to {postop.files.session_id}: {warp.failure}"
            )
        voxels = apply_affine(np.linalg.inv(labels.affine), warp.to_moving(points_mm(region.mask)))
        regrew = ndimage.map_coordinates(labels.data, voxels.T, order=0, mode="grid-constant") == ENHANCING

        description = "FLAIR abnormality that enhances on the recurrence scan, after deformable registration."
        fields = {"Type": "Lesion", "RecurrenceMask": own_uri(later.files, later.files.mask("tumor"))}
        write_study_image(files.mask(), on_grid(region, regrew), description, postop, **fields)
        write_result(files, postop.record, key=key, correlation=warp.correlation)
        return regrew, warp.correlation
