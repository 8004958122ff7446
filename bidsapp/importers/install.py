"""A published model in one step: download, verify and import."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bidsapp.errors import InputError
from bidsapp.files import fingerprint
from bidsapp.importers.catalog import CATALOG
from bidsapp.importers.choices import Choices
from bidsapp.importers.convert import import_model
from bidsapp.importers.fetch import fetch, fetched_path
from bidsapp.inference.manifest import Model
from bidsapp.inference.model_folder import refuse_existing_model

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    name: str
    url: str
    checksum: str | None


def plan_downloads(
    names: Sequence[str], urls: Sequence[str], checksums: Sequence[str], *, unverified: bool
) -> list[Download]:
    """The catalog's addresses and checksums, or those that the user gave in their place."""
    for option, given in (("--url", urls), ("--checksum", checksums)):
        if given and len(given) != len(names):
            raise InputError(f"{option} needs a value for each download, in this order: {', '.join(names)}")
    downloads = []
    for index, name in enumerate(names):
        url = urls[index] if urls else CATALOG[name].url
        checksum = checksums[index] if checksums else CATALOG[name].checksum
        if not (checksum or unverified):
            raise InputError(f"{name}: its checksum is unknown; give one with --checksum, or pass --unverified")
        downloads.append(Download(name, url, checksum))
    return downloads


def install_model(name: str, downloads: Sequence[Download], folder: Path, choices: Choices) -> Model:
    """If the import fails, the downloads stay beside `folder`, and the next try uses them."""
    refuse_existing_model(folder)
    kept = folder.resolve().with_name(f"{folder.resolve().name}.download")
    sources = []
    for download in downloads:
        logger.info("%s: license: %s", download.name, CATALOG[download.name].license)
        place = kept / f"{download.name}-{fingerprint(download.url, download.checksum)[:8]}"
        if not place.exists():
            fetch(download.url, download.checksum, place, CATALOG[download.name].inner)
        sources.append(fetched_path(download.url, place))
    try:
        model = import_model(sources, folder, choices, name)
    except InputError as error:
        raise InputError(f"{error}. The download is kept in {kept}, for the next try") from error
    for place in (source if source.is_dir() else source.parent for source in sources):
        shutil.rmtree(place)
    if not any(kept.iterdir()):
        kept.rmdir()
    return model
