"""An exam's parameter maps, read or computed, and aligned with its post-contrast T1."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bidsapp.derivatives.finished import SegmentedExam
from bidsapp.errors import InputError, shareable
from bidsapp.imaging.align import align_sequences
from bidsapp.imaging.image import Image
from bidsapp.imaging.nifti import read_grid, read_image, read_scan
from bidsapp.imaging.resample import resample, resample_labels
from bidsapp.imaging.workers import Workers
from bidsapp.studies.hotspots import kurtosis, perfusion
from bidsapp.studies.maps import MapFile, find_series, only_run, read_bvalues, read_directions, read_timing

COMPUTED = kurtosis.MAPS | perfusion.MAPS


@dataclass(frozen=True)
class Map:
    image: Image
    source: str  # a file name
    computed: bool = False


@dataclass(frozen=True)
class Anatomy:
    t1c: Image
    brain: Image
    tumor: Image
    workers: Workers

    def alignment(self, images: Mapping[Path, Image]) -> np.ndarray:
        """One rigid transform for images that share a space: that of the one that aligns most sharply."""
        named = {"t1c": self.t1c} | {str(path): image for path, image in images.items() if np.ptp(image.data)}
        fits = align_sequences(named, "t1c", self.brain, self.workers).values()
        if (best := max(fits, key=lambda fit: fit.sharpness, default=None)) is None or best.failed:
            raise InputError(
                f"{', '.join(path.name for path in images)} could not be aligned with the post-contrast T1"
            )
        return best.moving_to_fixed


def parameter_maps(
    exam: SegmentedExam, supplied: Mapping[str, MapFile], anatomy: Anatomy
) -> tuple[dict[str, Map], dict[str, str]]:
    """The maps, and the reason for each that has a source but could not be made. A supplied map replaces our own."""
    jobs: list[tuple[list[str], Callable[[], dict[str, Map]]]] = []
    for kind, names, make in (("adc", ["adc"], _adc), ("dwi", kurtosis.MAPS, _kurtosis), ("dsc", perfusion.MAPS, _dsc)):
        wanted = [name for name in names if name not in supplied]
        if wanted and (paths := find_series(exam.bids_root, exam.files, kind)):
            jobs.append((wanted, partial(make, exam.bids_root, paths, anatomy)))
    jobs += [(list(group), partial(_supplied, group, anatomy)) for group in _sharing_a_space(supplied)]
    maps: dict[str, Map] = {}
    reasons: dict[str, str] = {}
    for wanted, job in jobs:
        try:
            maps |= {name: made for name, made in job().items() if name in wanted}
        except InputError as error:
            reasons |= dict.fromkeys(wanted, shareable(str(error), {"BIDS_DIR": exam.bids_root}))
    return maps, reasons


def _sharing_a_space(supplied: Mapping[str, MapFile]) -> list[dict[str, MapFile]]:
    """Maps of one folder and grid came from one series. Some, such as leakage, show too little anatomy to align."""
    groups: dict[tuple[object, ...], dict[str, MapFile]] = defaultdict(dict)
    for name, file in supplied.items():
        groups[file.path.parent, file.aligned, read_grid(file.path).corners_mm.round(1).tobytes()][name] = file
    return list(groups.values())


def _supplied(group: Mapping[str, MapFile], anatomy: Anatomy) -> dict[str, Map]:
    images = {file.path: read_image(file.path) for file in group.values()}
    to_t1c = np.eye(4) if all(file.aligned for file in group.values()) else anatomy.alignment(images)
    return {name: Map(images[file.path].moved(to_t1c), file.path.name) for name, file in group.items()}


def _adc(_root: Path, paths: list[Path], anatomy: Anatomy) -> dict[str, Map]:
    return _supplied({"adc": MapFile(only_run(paths), aligned=False)}, anatomy)


def _kurtosis(root: Path, paths: list[Path], anatomy: Anatomy) -> dict[str, Map]:
    if not (shelled := [path for path in paths if kurtosis.has_shells(read_bvalues(root, path))]):
        raise InputError(f"{paths[0].name} is not multi-shell")
    path = only_run(shelled)
    series, bvalues, directions = (
        read_scan(path, dimensions=4).image,
        read_bvalues(root, path),
        read_directions(root, path),
    )
    if (volumes := series.data.shape[3]) != len(bvalues) or directions.shape != (volumes, 3):
        raise InputError(f"{path}: it has {volumes} volumes, so it needs as many b-values, and 3 rows of directions")
    if not (unweighted := bvalues <= kurtosis.UNWEIGHTED_B).any():
        raise InputError(f"{path}: it has no volume without diffusion weighting")
    plain = series.with_data(series.data[..., unweighted].mean(axis=3))
    return _fitted(path, series, plain, anatomy, lambda signal, _: kurtosis.kurtosis_maps(signal, bvalues, directions))


def _dsc(root: Path, paths: list[Path], anatomy: Anatomy) -> dict[str, Map]:
    path = only_run(paths)
    (repetition_s, echo_s), series = read_timing(root, path), read_scan(path, dimensions=4).image
    first = series.with_data(series.data[..., : perfusion.MIN_BASELINE_FRAMES].mean(axis=3))
    return _fitted(
        path, series, first, anatomy, partial(perfusion.perfusion_maps, repetition_s=repetition_s, echo_s=echo_s)
    )


def _fitted(
    path: Path,
    series: Image,
    plain: Image,
    anatomy: Anatomy,
    fit: Callable[[np.ndarray, np.ndarray], dict[str, np.ndarray]],
) -> dict[str, Map]:
    """Fit the brain's voxels on the series' own grid. `plain` is a volume of it that shows the anatomy."""
    plain = plain.moved(anatomy.alignment({path: plain}))
    inside = (resample_labels(anatomy.brain, plain.grid).data > 0) & (plain.data > 0)
    normal = resample(anatomy.tumor, plain.grid).data[inside] == 0
    try:
        found = fit(series.data[inside], normal)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    maps = {name: Map(plain.with_data(np.zeros(inside.shape, np.float32)), path.name, True) for name in found}
    for name, values in found.items():
        maps[name].image.data[inside] = np.nan_to_num(values)
    return maps
