"""The model folders of the radiomics studies: a manifest, one file that holds no code, and tables of results."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from bidsapp import __version__
from bidsapp.derivatives.columns import Columns, write_described
from bidsapp.errors import InputError
from bidsapp.files import fingerprint
from bidsapp.inference.model_folder import MANIFEST, new_manifest, parse_manifest, read_manifest, write_folder

MODEL_FILES = {"catboost": "model.cbm", "lightgbm": "model.txt"}  # all others are JSON


class StudyManifest(BaseModel):
    """What prediction needs. Further fields record how the model was made."""

    model_config = ConfigDict(extra="allow", frozen=True)

    name: str
    classifier: str
    features: list[Any]
    summary: str
    files: dict[str, str]

    @property
    def title(self) -> str:
        """The name and a digest, as tables and reports give them."""
        return f"{self.name} {fingerprint(self.model_dump(exclude_unset=True))[:8]}"


Manifest = TypeVar("Manifest", bound=StudyManifest)


def write_study_model(folder: Path, task: str, classifier: str, content: bytes, **fields: Any) -> None:
    """Call it last, so that a folder with a manifest is whole."""
    files = {MODEL_FILES.get(classifier, "model.json"): content}
    described = {"name": folder.resolve().name, "task": task, "classifier": classifier, "gliometry": __version__}
    write_folder(folder, files, new_manifest(files, described | fields))


def read_study_model(folder: Path, task: str, schema: type[Manifest]) -> tuple[Manifest, bytes]:
    """The manifest, and the model file."""
    fields = read_manifest(folder)
    if fields.get("task") != task:
        raise InputError(f"{folder / MANIFEST}: task is {fields.get('task')!r}, but a {task} model is needed")
    manifest = parse_manifest(schema, fields, folder)
    return manifest, (folder / next(iter(manifest.files))).read_bytes()


def write_results(folder: Path, **tables: tuple[Iterable[Mapping[str, Any]], Columns]) -> None:
    for name, (rows, columns) in tables.items():
        write_described(folder / f"{name}.tsv", rows, columns)
