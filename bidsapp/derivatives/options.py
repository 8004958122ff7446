"""The options of the last run, so that `gliometry review` makes a table again just as it was made.

They hold full paths, and so lie among the logs.
"""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bidsapp.dataset.names import folders
from bidsapp.derivatives.layout import SubjectFiles
from bidsapp.derivatives.locks import exclusive
from bidsapp.files import read_json, write_json
from bidsapp.settings import CohortOptions, Criteria, RanoVersion, Settings
from bidsapp.tables.read import read_table


def remember_options(settings: Settings, level: str) -> None:
    options: dict[str, Any] = {"criteria": asdict(settings.criteria), "column": settings.column}
    if level == "participant":
        options["models"] = [str(path.resolve()) for path in settings.models]
    else:
        options |= {
            "cohort": asdict(settings.cohort),
            "participant_label": settings.participant_label,
            "mask_labels": settings.mask_labels,
            "reference": settings.reference and str(settings.reference.resolve()),
        }
    with exclusive(settings.output_dir, "options"):
        stored = _stored(settings.output_dir)
        write_json(_path(settings.output_dir), stored | options)
    if (before := stored.get("criteria", options["criteria"])) != options["criteria"]:
        logging.getLogger(__name__).warning(
            "this run replaces calls that were made with --rano %s --confirmation-days %g", *before.values()
        )


def with_remembered_options(settings: Settings) -> Settings:
    """A model that has been moved since is not needed, but to segment again inside a corrected brain mask."""
    if not (stored := _stored(settings.output_dir)):
        return replace(settings, criteria=Criteria(_version_in_tables(settings.output_dir)))
    cohort = {name: tuple(one) if isinstance(one, list) else one for name, one in stored.get("cohort", {}).items()}
    return replace(
        settings,
        criteria=Criteria(RanoVersion(stored["criteria"]["version"]), stored["criteria"]["confirmation_days"]),
        column=tuple(stored["column"]),
        models=tuple(path for path in map(Path, stored.get("models", ())) if path.exists()),
        cohort=replace(CohortOptions(), **cohort),  # type: ignore[arg-type]
        participant_label=tuple(stored.get("participant_label", ())),
        mask_labels=stored.get("mask_labels"),
        reference=Path(stored["reference"]) if stored.get("reference") else None,
    )


def _path(root: Path) -> Path:
    return root / "logs" / "options.json"


def _stored(root: Path) -> dict[str, Any]:
    return read_json(_path(root)) if _path(root).exists() else {}


def _version_in_tables(root: Path) -> RanoVersion:
    """For a folder that came without its logs."""
    for subject in folders(root, "sub-"):
        if (path := SubjectFiles(root, subject).table("response")).exists():
            for row in read_table(path, ["criteria"]).rows:
                return RanoVersion(row.required("criteria").removeprefix("RANO "))
    return Criteria.version
