"""The model folders of the radiomics studies: a manifest, one file that holds no code, and tables of results."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bidsapp import __version__
from bidsapp.derivatives.columns import Columns, write_described
from bidsapp.errors import InputError
from bidsapp.files import fingerprint, write_file, write_json
from bidsapp.inference.manifest import FORMAT_VERSION, MANIFEST, read_manifest

MODEL_FILES = {"catboost": "model.cbm", "lightgbm": "model.txt"}  # all others are JSON


def check_model_folder(folder: Path) -> None:
    """Before the work: a trained model is never written over."""
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder} already holds a model; remove it, or name another folder")
    folder.mkdir(parents=True, exist_ok=True)


def write_study_model(folder: Path, task: str, classifier: str, content: bytes, **fields: Any) -> None:
    """Call it last, so that a folder with a manifest is whole."""
    name = MODEL_FILES.get(classifier, "model.json")
    write_file(folder / name, content)
    manifest = {"format_version": FORMAT_VERSION, "name": folder.resolve().name, "task": task, "classifier": classifier}
    files = {name: hashlib.sha256(content).hexdigest()}
    write_json(folder / MANIFEST, manifest | {"files": files, "gliometry": __version__} | fields)


def read_study_model(folder: Path, task: str, kinds: Mapping[str, Any]) -> tuple[dict[str, Any], bytes]:
    """The manifest, whose fields must have the types in `kinds`, and the model file."""
    manifest = read_manifest(folder)
    if manifest.get("task") != task:
        raise InputError(f"{folder / MANIFEST}: task is {manifest.get('task')!r}, but a {task} model is needed")
    for key, kind in {"name": str, "classifier": str, "features": list, **kinds}.items():
        if not isinstance(manifest.get(key), kind):
            raise InputError(f"{folder / MANIFEST}: {key} is missing or of the wrong type")
    return manifest, (folder / next(iter(manifest["files"]))).read_bytes()


def model_title(manifest: Mapping[str, Any]) -> str:
    """The name and a digest, as tables and reports give them."""
    return f"{manifest['name']} {fingerprint(manifest)[:8]}"


def write_results(folder: Path, **tables: tuple[Iterable[Mapping[str, Any]], Columns]) -> None:
    for name, (rows, columns) in tables.items():
        write_described(folder / f"{name}.tsv", rows, columns)
