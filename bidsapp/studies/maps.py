"""Find a session's diffusion and perfusion series, and parameter maps made elsewhere."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bidsapp.dataset.names import NATIVE_SPACES, entities, folders, inherited, niftis, read_metadata, session_folder
from bidsapp.derivatives.layout import ExamFiles
from bidsapp.errors import InputError
from bidsapp.files import sha256
from bidsapp.imaging.nifti import require_content
from bidsapp.labels import SEQUENCES

SERIES = {"adc": ("dwi", "ADC"), "dwi": ("dwi", "dwi"), "dsc": ("perf", "dsc")}  # folder, suffix
NOT_MAPS = {"mask", "dseg", "probseg", "xfm", "dwi", "dsc", "bold", "asl", "t1w", "t2w", "flair", "colfa"}
MAX_SECONDS = {"RepetitionTime": 10.0, "EchoTime": 0.2}


@dataclass(frozen=True)
class MapFile:
    path: Path
    aligned: bool  # its name says that it lies in the post-contrast T1's space


def find_series(root: Path, files: ExamFiles, kind: str) -> list[Path]:
    """Every run of `adc`, `dwi` or `dsc`, but phase images."""
    folder, suffix = SERIES[kind]
    found = {path: entities(path) for path in niftis(_session_folder(root, files) / folder)}
    return [
        path for path, named in found.items() if named.get("suffix") == suffix and named.get("part", "mag") == "mag"
    ]


def only_run(paths: Sequence[Path]) -> Path:
    if len(paths) > 1:
        raise InputError(f"{paths[0].parent}: cannot choose between {' and '.join(path.name for path in paths)}")
    return paths[0]


def find_parameter_maps(roots: Sequence[Path], files: ExamFiles) -> dict[str, MapFile]:
    """A map is named by its `param-` entity or else its suffix, followed by its `desc-`, in lower case."""
    maps: dict[str, MapFile] = {}
    for root in roots:
        if not any(root.glob("sub-*")):
            raise InputError(f"{root}: no sub-* folder, so it cannot hold parameter maps")
        folder = _session_folder(root, files)
        for path in (path for name in folders(folder, "") for path in niftis(folder / name)):
            if not {"subject", "suffix"} <= (parts := entities(path)).keys():
                continue
            suffix, space = parts["suffix"], parts.get("space", NATIVE_SPACES[0])
            if suffix.lower() in NOT_MAPS or suffix.endswith("ref") or space not in NATIVE_SPACES:
                continue
            name = "-".join(filter(None, [parts.get("param", suffix), parts.get("desc")])).lower()
            if name in SEQUENCES or name in maps:
                taken = maps[name].path if name in maps else "a conventional sequence"
                raise InputError(f"{path}: the map name {name} is taken by {taken}; give it a desc- of its own")
            maps[name] = MapFile(path, space == "T1c")
    return maps


def read_bvalues(root: Path, dwi: Path) -> np.ndarray:
    return _numbers(root, dwi, ".bval").ravel()


def read_directions(root: Path, dwi: Path) -> np.ndarray:
    """(volumes, 3)"""
    return _numbers(root, dwi, ".bvec").T


def read_timing(root: Path, dsc: Path) -> tuple[float, float]:
    """The repetition and echo times, in seconds."""
    metadata = read_metadata(root, dsc)
    for key, limit in MAX_SECONDS.items():
        if not isinstance(value := metadata.get(key), int | float) or not 0 < value <= limit:
            raise InputError(f"{dsc}: its JSON sidecar must give {key} in seconds, up to {limit:g}; found {value}")
    return metadata["RepetitionTime"], metadata["EchoTime"]


def content_hashes(root: Path, series: Sequence[Path], others: Sequence[Path] = ()) -> list[tuple[str, str]]:
    """Of series in the data set, with their sidecars, and of other files."""
    sidecars = [found for path in series for end in (".json", ".bval", ".bvec") for found in inherited(root, path, end)]
    paths = [*series, *sidecars, *others]
    for path in paths:
        require_content(path)
    return [(path.name, sha256(path)) for path in paths]


def _session_folder(root: Path, files: ExamFiles) -> Path:
    return session_folder(root, files.subject, files.session_id)


def _numbers(root: Path, dwi: Path, extension: str) -> np.ndarray:
    if not (paths := inherited(root, dwi, extension)):
        raise InputError(f"{dwi}: it has no {extension} file")
    try:
        with warnings.catch_warnings(action="error"):
            return np.loadtxt(paths[-1], ndmin=2)
    except (ValueError, UserWarning) as error:
        raise InputError(f"{paths[-1]}: cannot be read as rows of numbers: {error}") from error
