"""A network's manifest: how to feed its ONNX files, and how to read their output."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, with_config

from bidsapp.errors import InputError
from bidsapp.files import fingerprint, read_json
from bidsapp.inference.model_folder import (
    AS_WRITTEN,
    MANIFEST,
    new_manifest,
    parse_manifest,
    read_manifest,
    write_folder,
)
from bidsapp.labels import LABELS, SEQUENCES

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
OPTIONAL_IN_DIGEST = (
    "bias_degrees",
    "thick_slice_sharpening",
    "thick_slice_logit",
    "necrosis_enclosure",
    "int8_ranges",
)


def checked_axes(codes: str) -> str:
    if sorted("RLAPSI".find(code) // 2 for code in codes) != [0, 1, 2]:
        raise ValueError("must have one letter each of R or L, A or P, and S or I")
    return codes


TWO, THREE = Field(min_length=2, max_length=2), Field(min_length=3, max_length=3)
Side = Annotated[int, Field(ge=1, le=512)]
Shape = Annotated[list[Side], THREE]
Spacing = Annotated[float, Field(ge=0.2, le=10), AS_WRITTEN]
Percentile = Annotated[float, Field(ge=0, le=100), AS_WRITTEN]
Probability = Annotated[float, Field(ge=0.001, le=0.999), AS_WRITTEN]
Range = tuple[Annotated[float, Field(le=0)], Annotated[float, Field(gt=0)]]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Model:
    """A manifest. docs/models.md explains each field."""

    folder: Path
    format_version: int
    name: str
    task: Literal["brain", "tumor"]
    files: Annotated[dict[str, str], Field(min_length=1)]  # name -> SHA-256; several are an ensemble
    sequences: list[str]  # the order of the input channels
    required: list[str]
    spacing_mm: Annotated[list[Spacing], THREE]
    normalization: str
    output: str
    labels: list[str]  # the order of the output channels

    crop: str = "brain"
    canvas_voxels: Annotated[list[Side], TWO] | None = None
    resize: Shape | None = None
    strip_skull: bool = False
    bias_degrees: list[Annotated[int, Field(ge=0, le=5)]] | None = None
    clip_percentiles: Annotated[list[Percentile], TWO] | None = None
    differences: list[Annotated[list[int], TWO]] = field(default_factory=list)

    # Sizes and axis numbers above are in RAS order; from here on they are in the order of `axes`.
    axes: Annotated[str, AfterValidator(checked_axes)] = "RAS"
    size_multiple: Side = 1
    margin_voxels: Annotated[int, Field(ge=0, le=64)] = 0
    window: Shape | None = None
    stride: Shape | None = None
    placement: Literal["even", "stride"] = "even"
    blend: Literal["gaussian", "mean", "maximum"] = "gaussian"
    padding: Literal["zeros", "edge"] = "zeros"
    mirror_axes: list[Literal[0, 1, 2]] = field(default_factory=list)
    average: Literal["probabilities", "logits"] = "probabilities"
    activated: bool = False
    thresholds: list[Probability] | None = None
    speck_ml: Annotated[float, Field(ge=0, le=5), AS_WRITTEN] = 0
    thick_slice_sharpening: Annotated[float, Field(ge=0, le=2)] = 0
    thick_slice_logit: Annotated[float, Field(ge=-1, le=1)] = 0
    necrosis_enclosure: Annotated[float, Field(ge=0, le=1)] = 0
    int8_ranges: dict[str, dict[str, Range]] = field(default_factory=dict)  # file -> tensor -> range

    layers: list[dict[str, Any]] = field(default_factory=list)
    validated_after_surgery: bool = False
    architecture: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def networks(self) -> list["Model"]:
        """This model, then each further one that paints over its labels."""
        layered = {name for layer in self.layers for name in layer["files"]}
        return [
            replace(self, layers=[], files={name: self.files[name] for name in self.files if name not in layered}),
            *(Model(self.folder, self.format_version, self.name, self.task, **layer) for layer in self.layers),
        ]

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


def load_model(folder: Path) -> Model:
    return checked_model(folder, read_manifest(folder))


def write_model(folder: Path, files: Mapping[str, bytes], fields: Mapping[str, Any]) -> Model:
    """In `fields`, a layer lists its files by name alone."""
    manifest = new_manifest(files, fields)
    if layers := fields.get("layers"):
        hashes = manifest["files"]
        manifest["layers"] = [layer | {"files": {name: hashes[name] for name in layer["files"]}} for layer in layers]
    model = checked_model(folder, manifest)
    write_folder(folder, files, manifest)
    return model


def checked_model(folder: Path, manifest: Mapping[str, Any]) -> Model:
    crop = "image" if manifest.get("task") == "brain" else "brain"
    model = parse_manifest(Model, {"crop": crop, **manifest, "folder": str(folder)}, folder)
    shared = {"folder": str(folder), "format_version": model.format_version, "name": model.name, "task": model.task}
    for index, layer in enumerate(model.layers):
        if repeated := sorted(set(layer) & set(shared)):
            raise InputError(f"{folder / MANIFEST}: layers.{index}.{repeated[0]} belongs at the top")
        parse_manifest(Model, layer | shared, folder, f"layers.{index}.")
    if fault := next(_model_faults(model), None):
        raise InputError(f"{folder / MANIFEST}: {fault}")
    return model


def _model_faults(model: Model) -> Iterator[str]:
    # Without it, every scan would be a complete response.
    if (needed := "enhancing" if model.task == "tumor" else "brain") not in model.drawn:
        yield f"a {model.task} model must have the label {needed}"
    for network in model.networks:
        yield from _network_faults(network)
        if not (network.files.items() <= model.files.items() and set(network.required) <= set(model.required)):
            yield "each layer's files and required sequences must also be listed at the top"
    if model.task == "brain" and model.layers:
        yield "a brain model cannot have layers"


def _network_faults(model: Model) -> Iterator[str]:
    """What a field's type cannot say, since it depends on another field."""
    for key, allowed in BY_TASK[model.task].items():
        value = getattr(model, key)
        items = value if isinstance(value, list) else [value]
        if not items or not set(items) <= set(allowed):
            yield f"{key} is {value!r}; a {model.task} model may use {', '.join(allowed)}"
    channels = range(len(model.sequences))
    plain_softmax = model.output == "softmax" and not model.thresholds
    demands = {
        "files": (model.files, "name at least one file"),
        "sequences": (len(set(model.sequences)) == len(channels), "name each only once"),
        "required": (set(model.required) <= set(SEQUENCES), f"be among {', '.join(SEQUENCES)}"),
        "labels": (model.output != "softmax" or "background" in model.labels, "include background, for a softmax"),
        "bias_degrees": (
            not model.bias_degrees or (model.task == "tumor" and len(model.bias_degrees) == len(channels)),
            "be a degree for each sequence of a tumor model",
        ),
        "differences": (all(set(pair) <= set(channels) for pair in model.differences), "be pairs of channels"),
        "stride": (
            not model.window or (model.stride and all(step <= side for step, side in zip(model.stride, model.window))),
            "be three steps, none longer than the window",
        ),
        "thresholds": (
            len(model.thresholds) == len(model.labels) if model.thresholds else model.output != "regions",
            "be a probability for each label",
        ),
        "thick_slice_sharpening": (
            not model.thick_slice_sharpening or model.normalization == "zscore_brain",
            "be 0, unless the normalization is zscore_brain",
        ),
        "thick_slice_logit": (
            not model.thick_slice_logit or "enhancing" in model.labels,
            "be 0, unless it finds enhancing",
        ),
        "int8_ranges": (set(model.int8_ranges) <= set(model.files), "name only the model's files"),
        "speck_ml": (not model.speck_ml or plain_softmax, "be 0, unless the output is a softmax without thresholds"),
    }
    for key, (met, demand) in demands.items():
        if not met:
            yield f"{key} is {getattr(model, key)!r}, but must {demand}"
