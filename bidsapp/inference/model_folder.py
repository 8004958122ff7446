"""What the folders of networks and of study models share: hashed files, and a manifest that is written last."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import TypeAdapter, ValidationError, WrapValidator

from bidsapp.errors import InputError
from bidsapp.files import read_json, sha256, write_file, write_json

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

Schema = TypeVar("Schema")


def _as_written(value: Any, check: Callable[[Any], Any]) -> Any:
    check(value)
    return value


# Output folders store hashes of manifests, which would change if a 1 became 1.0.
AS_WRITTEN = WrapValidator(_as_written)
Number = Annotated[float, AS_WRITTEN]


def refuse_existing_model(folder: Path) -> None:
    """Call it before the work: a model is never written over."""
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder} already holds a model; remove it, or name another folder")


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


def parse_manifest(schema: type[Schema], fields: Mapping[str, Any], folder: Path, where: str = "") -> Schema:
    """The fields as a record, or an error that names the file and the field. `where` precedes the field's name."""
    try:
        return TypeAdapter(schema).validate_json(json.dumps(fields), strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        name = where + ".".join(map(str, fault["loc"]))
        if fault["type"] == "missing":
            cause = f"{name} is missing"
        elif fault["type"] == "unexpected_keyword_argument":
            cause = f"{name} is not a field of a manifest"
        else:
            cause = f"{name} is {fault['input']!r}: {fault['msg'].removeprefix('Value error, ')}"
        raise InputError(f"{folder / MANIFEST}: {cause}") from None


def new_manifest(files: Mapping[str, bytes], fields: Mapping[str, Any]) -> dict[str, Any]:
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return {"format_version": FORMAT_VERSION, **fields, "files": hashes}


def write_folder(folder: Path, files: Mapping[str, bytes], manifest: Mapping[str, Any]) -> None:
    """The manifest goes last, so a folder that has one is whole."""
    for name, content in files.items():
        write_file(folder / name, content)
    write_json(folder / MANIFEST, manifest)
