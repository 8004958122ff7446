"""Model folders: ONNX files, and a manifest that says how to feed them and read their output."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bidsapp.errors import InputError
from bidsapp.files import fingerprint, read_json, sha256, write_file, write_json
from bidsapp.labels import LABELS, SEQUENCES

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SCALINGS = ["zscore_mask", "zscore_nonzero", "zscore_image", "unit_range", "percentile_99", "none"]
BY_TASK = {
    "brain": {
        "normalization": ["head_scale", *SCALINGS],
        "output": ["distance_mm", "softmax", "regions"],
        "sequences": ["any"],
        "labels": ["background", "brain"],
        "crop": ["image", "nonzero", "head"],
    },
    "tumor": {
        "normalization": ["zscore_brain", *SCALINGS],
        "output": ["softmax", "regions"],
        "sequences": list(SEQUENCES),
        "labels": ["background", *LABELS],
        "crop": ["brain", "image", "nonzero", "head"],
    },
}
# Output folders store digests, so a field that a model does not use must not change its digest.
OPTIONAL_IN_DIGEST = ("bias_degrees",)
FOR_ALL = {
    "placement": ["even", "stride"],
    "blend": ["gaussian", "mean", "maximum"],
    "padding": ["zeros", "edge"],
    "average": ["probabilities", "logits"],
}


@dataclass(frozen=True)
class Model:
    """A manifest. docs/models.md explains each field."""

    folder: Path
    format_version: int
    name: str
    task: str
    files: dict[str, str]  # name -> SHA-256; several are an ensemble
    sequences: list[str]  # the order of the input channels
    required: list[str]
    spacing_mm: list[float]
    normalization: str
    output: str
    labels: list[str]  # the order of the output channels

    crop: str = "brain"
    canvas_voxels: list[int] | None = None
    resize: list[int] | None = None
    strip_skull: bool = False
    bias_degrees: list[int] | None = None
    clip_percentiles: list[float] | None = None
    differences: list[list[int]] = field(default_factory=list)

    # Sizes and axis numbers above are in RAS order; from here on they are in the order of `axes`.
    axes: str = "RAS"
    size_multiple: int = 1
    margin_voxels: int = 0
    window: list[int] | None = None
    stride: list[int] | None = None
    placement: str = "even"
    blend: str = "gaussian"
    padding: str = "zeros"
    mirror_axes: list[int] = field(default_factory=list)
    average: str = "probabilities"
    activated: bool = False
    thresholds: list[float] | None = None
    speck_ml: float = 0

    layers: list[dict[str, Any]] = field(default_factory=list)
    validated_after_surgery: bool = False
    architecture: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def networks(self) -> list["Model"]:
        """This model, then each further one that paints over its labels."""
        return [
            replace(self, layers=[], files={name: self.files[name] for name in self.files if not self._layered(name)}),
            *(Model(self.folder, self.format_version, self.name, self.task, **layer) for layer in self.layers),
        ]

    def _layered(self, name: str) -> bool:
        return any(name in layer["files"] for layer in self.layers)

    @property
    def drawn(self) -> list[str]:
        """The labels that the model can give. The volume of any other is unknown, not zero."""
        return sorted({name for network in self.networks for name in network.labels} - {"background"})

    @property
    def label_values(self) -> list[int]:
        """The tumor label of each output channel; 0 for the background."""
        return [LABELS.get(name, 0) for name in self.labels]

    @property
    def digest(self) -> str:
        """Changes with the weights and with anything in the manifest."""
        unused = {name for name in OPTIONAL_IN_DIGEST if not getattr(self, name)}
        return fingerprint({name: value for name, value in vars(self).items() if name not in {"folder", *unused}})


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
    return checked_model(folder, read_manifest(folder))


def checked_model(folder: Path, manifest: Mapping[str, Any]) -> Model:
    path = folder / MANIFEST
    if (task := manifest.get("task")) not in list(BY_TASK):
        raise InputError(f"{path}: task is {task!r}, not one of {', '.join(BY_TASK)}")
    try:
        model = Model(folder, **{"crop": "image" if task == "brain" else "brain", **manifest})
        faults = [fault for network in model.networks for fault in _faults(network)]
        if any(
            not layer["files"].items() <= model.files.items() or not set(layer["required"]) <= set(model.required)
            for layer in model.layers
        ):
            faults.append("each layer's files and required sequences must also be listed at the top")
    except KeyError as error:
        raise InputError(f"{path}: {error} is missing from a layer") from error
    except (TypeError, AttributeError) as error:
        raise InputError(f"{path}: {str(error).removeprefix('Model.__init__() ')}") from error
    if task == "brain" and model.layers:
        faults.append("a brain model cannot have layers")
    # Without it, every scan would be a complete response.
    if (needed := "enhancing" if task == "tumor" else "brain") not in model.drawn:
        faults.append(f"a {task} model must have the label {needed}")
    if faults:
        raise InputError(f"{path}: {faults[0]}")
    return model


def write_model(folder: Path, files: Mapping[str, bytes], fields: Mapping[str, Any]) -> Model:
    """The manifest goes last, so a folder that has one is whole."""
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    manifest = {"format_version": FORMAT_VERSION, **fields, "files": hashes}
    if layers := fields.get("layers"):
        manifest["layers"] = [layer | {"files": {name: hashes[name] for name in layer["files"]}} for layer in layers]
    model = checked_model(folder, manifest)
    for name, content in files.items():
        write_file(folder / name, content)
    write_json(folder / MANIFEST, manifest)
    return model


def valid_axes(codes: str) -> bool:
    return sorted("RLAPSI".find(code) // 2 for code in codes) == [0, 1, 2]


def _faults(model: Model) -> Iterator[str]:
    for key, allowed in (BY_TASK[model.task] | FOR_ALL).items():
        value = getattr(model, key)
        if not value or any(item not in allowed for item in (value if isinstance(value, list) else [value])):
            yield f"{key} is {value!r}; a {model.task} model may use {', '.join(allowed)}"
    inputs, outputs = len(model.sequences), len(model.labels)
    demands = {
        "files": (model.files, "name at least one file"),
        "sequences": (len(set(model.sequences)) == inputs, "name each only once"),
        "required": (set(model.required) <= set(SEQUENCES), f"be among {', '.join(SEQUENCES)}"),
        "spacing_mm": (_within(model.spacing_mm, 3, 0.2, 10), "be three sizes from 0.2 to 10 mm"),
        "axes": (
            valid_axes(model.axes),
            "have one letter each of R or L, A or P, and S or I",
        ),
        "labels": (model.output != "softmax" or "background" in model.labels, "include background, for a softmax"),
        "canvas_voxels": (not model.canvas_voxels or _within(model.canvas_voxels, 2, 1, 512), "be two sizes up to 512"),
        "resize": (not model.resize or _within(model.resize, 3, 1, 512), "be three sizes up to 512"),
        "clip_percentiles": (not model.clip_percentiles or _within(model.clip_percentiles, 2, 0, 100), "be two"),
        "differences": (all(_within(pair, 2, 0, inputs - 1) for pair in model.differences), "be pairs of channels"),
        "size_multiple": (1 <= model.size_multiple <= 512, "be from 1 to 512"),
        "margin_voxels": (0 <= model.margin_voxels <= 64, "be from 0 to 64"),
        "window": (not model.window or _within(model.window, 3, 1, 512), "be three sizes up to 512"),
        "stride": (
            not model.window
            or (_within(model.stride, 3, 1, 512) and all(a <= b for a, b in zip(model.stride or [], model.window))),
            "be three steps, none longer than the window",
        ),
        "mirror_axes": (set(model.mirror_axes) <= {0, 1, 2}, "be among 0, 1 and 2"),
        "thresholds": (
            _within(model.thresholds, outputs, 0.001, 0.999) or not (model.thresholds or model.output == "regions"),
            "be a probability for each label",
        ),
        "speck_ml": (
            model.speck_ml == 0 or (0 < model.speck_ml <= 5 and model.output == "softmax" and not model.thresholds),
            "be from 0 to 5, and needs a softmax without thresholds",
        ),
        "validated_after_surgery": (isinstance(model.validated_after_surgery, bool), "be true or false"),
    }
    for key, (met, demand) in demands.items():
        if not met:
            yield f"{key} is {getattr(model, key)!r}, but must {demand}"


def _within(values: Sequence[float] | None, count: int, low: float, high: float) -> bool:
    return values is not None and len(values) == count and all(low <= value <= high for value in values)
