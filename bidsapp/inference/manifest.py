"""Model folders: ONNX files, and a manifest that says how to feed them and read their output."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bidsapp.errors import InputError
from bidsapp.files import fingerprint, read_json, sha256
from bidsapp.labels import LABELS, SEQUENCES

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
ALLOWED = {
    "brain": {"normalization": ["head_scale"], "output": ["distance_mm"], "sequences": ["any"], "labels": ["brain"]},
    "tumor": {
        "normalization": ["zscore_brain"],
        "output": ["softmax"],
        "sequences": list(SEQUENCES),
        "labels": ["background", *LABELS],
    },
}


@dataclass(frozen=True)
class Model:
    folder: Path
    format_version: int
    name: str
    task: str
    files: dict[str, str]  # name -> SHA-256
    sequences: list[str]  # the order of the input channels
    required: list[str]
    spacing_mm: list[float]
    normalization: str
    output: str
    labels: list[str]  # the order of the output channels
    size_multiple: int = 1
    margin_voxels: int = 0
    validated_after_surgery: bool = False
    architecture: dict[str, Any] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        """Changes with the weights and with anything in the manifest."""
        return fingerprint({name: value for name, value in vars(self).items() if name != "folder"})


def bundled_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    return package / "models" if (package / "models").is_dir() else package.parent / "models"


def find_model_folders(roots: Sequence[Path]) -> dict[str, Path]:
    """The folder for each task. A root is a model folder, or a folder of them; bundled models fill the gaps."""
    found: dict[str, Path] = {}
    for root in roots:
        for task, folder in _tasks_under(root):
            if found.setdefault(task, folder) != folder:
                raise InputError(f"{found[task]} and {folder} are both {task} models; pass only one to --models")
    return dict(_tasks_under(bundled_folder())) | found


def _tasks_under(root: Path) -> list[tuple[str, Path]]:
    manifests = [root / MANIFEST] if (root / MANIFEST).is_file() else sorted(root.glob(f"*/{MANIFEST}"))
    if not manifests:
        raise InputError(f"{root}: no {MANIFEST} here or in a folder directly below")
    return [(str(read_json(path).get("task")), path.parent) for path in manifests]


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest of a model of any task, once its version and the hashes of its files are checked."""
    path = folder / MANIFEST
    manifest = read_json(path)
    if (version := manifest.get("format_version")) != FORMAT_VERSION:
        raise InputError(f"{path}: format_version is {version}, but this gliometry reads version {FORMAT_VERSION}")
    if not isinstance(manifest.get("files"), dict) or not manifest["files"]:
        raise InputError(f"{path}: `files` must give the name and SHA-256 of each model file")
    for name, expected in manifest["files"].items():
        if not (folder / name).is_file():
            raise InputError(f"{folder / name}: named in the manifest, but missing")
        if sha256(folder / name) != expected:
            raise InputError(f"{folder / name}: its SHA-256 is not the manifest's; the file is damaged or was replaced")
    return manifest


def load_model(folder: Path) -> Model:
    path = folder / MANIFEST
    try:
        model = Model(folder, **read_manifest(folder))
    except TypeError as error:
        raise InputError(f"{path}: {str(error).removeprefix('Model.__init__() ')}") from error
    if model.task not in ALLOWED:
        raise InputError(f"{path}: task is {model.task!r}, not one of {', '.join(ALLOWED)}")
    for key, allowed in ALLOWED[model.task].items():
        value = getattr(model, key)
        if not value or any(item not in allowed for item in (value if isinstance(value, list) else [value])):
            raise InputError(f"{path}: {key} is {value!r}; a {model.task} model may use {', '.join(allowed)}")
    return model
