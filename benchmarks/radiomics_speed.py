"""Voxel features: agreement and speed beside PyRadiomics on a real crop, and the cost of a whole patient.

python benchmarks/radiomics_speed.py DATA peer       # needs tests/peers-radiomics.txt
python benchmarks/radiomics_speed.py DATA patient
"""

import logging
import os
import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from bidsapp.imaging.image import bounding_box, canonical
from bidsapp.imaging.morphology import distance_mm
from bidsapp.imaging.nifti import read_image
from bidsapp.studies.recurrence.region import standardized

ENDINGS = {"t1": "T1w", "t1c": "ce-gad_T1w", "t2": "T2w", "flair": "FLAIR"}


def real_case(data, sequences, subject="sub-03"):
    """Standardized scans and expert labels, cropped to the brain."""
    stem = f"{subject}/ses-preop/anat/{subject}_ses-preop"
    scans = {name: canonical(read_image(data / f"bids/preop/{stem}_{ENDINGS[name]}.nii.gz")).data for name in sequences}
    labels = canonical(read_image(data / f"bids/preop/derivatives/reference/{stem}_desc-tumor_dseg.nii.gz")).data
    brain = scans[sequences[0]] > 0
    box = bounding_box(brain, 4)
    return {name: standardized(scan[box], brain[box]) for name, scan in scans.items()}, labels[box]


def real_crop(data, side):
    """A FLAIR cube, and the FLAIR abnormality in its middle `side` voxels, where that borders the tumor core."""
    scans, labels = real_case(data, ["flair"])
    border = np.argwhere((labels == 2) & (distance_mm(labels == 3, np.ones(3)) < 4))
    center = border[len(border) // 2]
    box = tuple(slice(middle - side // 2 - 16, middle + side // 2 + 16) for middle in center)
    return scans["flair"][box].copy(), np.pad(labels[box][16:-16, 16:-16, 16:-16] == 2, 16)


def peer_images(scan, mask):
    """PyRadiomics's 11 images, by our names."""
    import SimpleITK as sitk
    from radiomics import imageoperations as operations

    logging.getLogger("radiomics").setLevel(logging.ERROR)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    image, region = sitk.GetImageFromArray(scan), sitk.GetImageFromArray(mask.astype(np.uint8))
    images = {"original": scan}
    with warnings.catch_warnings(action="ignore"):
        for make in (operations.getWaveletImage, operations.getLoGImage, operations.getLBP3DImage):
            for made, name, _ in make(image, region, force2D=True, force2Ddimension=0, sigma=[1, 3, 5]):
                ours = name.replace("-sigma", "").replace("-mm", "mm").replace("-3D", "")
                images[ours] = sitk.GetArrayFromImage(made)
    return images


def peer_features(images, mask, sequence="flair"):
    """PyRadiomics's voxel maps with the paper's settings, at the mask's voxels, by our names."""
    import radiomics
    import SimpleITK as sitk

    from bidsapp.studies.recurrence.features import FAMILIES

    box, maps = bounding_box(mask, 1), {}  # its extractor crops like this too
    region = sitk.GetImageFromArray(mask[box].astype(np.uint8))
    settings = {"voxelBased": True, "force2D": True, "force2Ddimension": 0, "voxelArrayShift": 300, "voxelBatch": 10000}
    for name, image in images.items():
        for family, features in FAMILIES.items():
            width = 1.0 if name.startswith("lbp") else 25
            peer = radiomics.getFeatureClasses()[family](
                sitk.GetImageFromArray(image[box]), region, binWidth=width, **settings
            )
            for feature in features:
                peer.enableFeatureByName(feature)
            with warnings.catch_warnings(action="ignore"):
                for feature, found in peer.execute().items():
                    maps[f"{sequence}_{name}_{family}_{feature}"] = sitk.GetArrayFromImage(found)[mask[box]]
    return maps


def disagreeing(ours, theirs):
    """Beyond 1e-4 relative, where the peer has a value. A value near 0 is judged against a hundredth of the largest."""
    scale = np.maximum(np.abs(theirs), 0.01 * np.nanmax(np.abs(theirs)))
    return np.isfinite(theirs) & ~(np.abs(ours - theirs) <= 1e-4 * scale + 1e-12)


def timed(function, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    return function(*arguments), time.perf_counter() - wall, time.process_time() - cpu


def beside_peer(data):
    from bidsapp.studies.recurrence.features import feature_names, voxel_features

    scan, mask = real_crop(data, 20)
    names = feature_names(["flair"])
    voxel_features({"flair": scan}, mask, names)  # compiles
    ours, wall, cpu = timed(voxel_features, {"flair": scan}, mask, names)
    peer_images(scan, mask)  # imports
    theirs, peer_wall, peer_cpu = timed(lambda: peer_features(peer_images(scan, mask), mask))
    print(f"{mask.sum()} voxels, {len(names)} features, filters included, one thread")
    print(f"gliometry {wall:.2f} s (CPU {cpu:.2f}); PyRadiomics {peer_wall:.1f} s (CPU {peer_cpu:.1f})")
    print(f"{peer_wall / wall:.0f} times as fast (CPU {peer_cpu / cpu:.0f})")
    off = {name: int(disagreeing(column, theirs[name]).sum()) for name, column in zip(names, ours.T)}
    compared = sum(int(np.isfinite(values).sum()) for values in theirs.values())
    print(f"{sum(off.values())} of {compared:,} values differ by more than 1e-4:", {k: v for k, v in off.items() if v})


def whole_patient(data):
    """Four real sequences, and the T2 once more in place of an ADC. numba starts without its cache."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        wall, cpu = time.perf_counter(), time.process_time()
        from bidsapp.studies.recurrence.features import feature_names, voxel_features

        scans, labels = real_case(data, list(ENDINGS))
        scans["adc"] = scans["t2"]
        distance = np.where(labels == 2, distance_mm((labels == 1) | (labels == 3), np.ones(3)), np.inf)
        mask = np.zeros(labels.shape, bool)
        mask.flat[np.argsort(distance, axis=None)[:40_000]] = True
        shape = voxel_features(scans, mask, feature_names(list(scans))).shape
        print(f"{shape[0]} voxels x {shape[1]} features, one thread, with reading and compiling")
        print(f"{time.perf_counter() - wall:.1f} s (CPU {time.process_time() - cpu:.1f})")
        _, wall, cpu = timed(voxel_features, scans, mask, feature_names(list(scans)))
        print(f"again, features alone: {wall:.1f} s (CPU {cpu:.1f})")
        print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    {"peer": beside_peer, "patient": whole_patient}[sys.argv[2]](Path(sys.argv[1]))
