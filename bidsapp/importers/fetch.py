"""Download a published file, check it, and unpack it."""

import hashlib
import logging
import re
import shutil
import tempfile
import zipfile
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.error import URLError
from urllib.parse import urlsplit
from urllib.request import urlopen

from bidsapp.errors import InputError
from bidsapp.files import PARTIAL_SUFFIX, sha256

logger = logging.getLogger(__name__)

CHECKSUM = re.compile(r"md5:[0-9a-f]{32}|sha256:[0-9a-f]{64}")
TIMEOUT_SECONDS = 60


def fetch(url: str, checksum: str | None, folder: Path, inner: str = "") -> Path:
    """`folder` appears only once its content is whole and checked. Returns the file, or for an archive the folder.

    With `inner`, only the archive's files under a folder of that name are unpacked.
    """
    if urlsplit(url).scheme not in ("https", "http"):
        raise InputError(f"{url}: not an http or https address")
    if checksum is not None and not CHECKSUM.fullmatch(checksum):
        raise InputError(f"{checksum}: a checksum is md5: or sha256: followed by its lower-case hexadecimal digits")
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; choose a new folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, f".{folder.name}.", folder.parent) as scratch:
        content = Path(scratch, "content")
        content.mkdir()
        download = Path(scratch, "download")
        _download(url, download)
        _verify(url, download, checksum)
        name = PurePosixPath(urlsplit(url).path).name or "download"
        if is_archive := name.endswith(".zip"):
            _unpack(url, download, content, inner)
        else:
            download.rename(content / name)
        content.replace(folder)
    return folder if is_archive else folder / name


def _download(url: str, path: Path) -> None:
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as stream:
            shutil.copyfileobj(response, stream)
            promised = int(response.headers.get("Content-Length", stream.tell()))
    except (URLError, HTTPException, TimeoutError, ConnectionError) as error:
        raise InputError(f"{url}: cannot be downloaded: {error}") from error
    if path.stat().st_size != promised:
        raise InputError(f"{url}: the download broke off after {path.stat().st_size} of {promised} bytes")


def _verify(url: str, path: Path, checksum: str | None) -> None:
    if checksum is None:
        logger.warning("%s was not verified; to get this very file again, use --checksum sha256:%s", url, sha256(path))
        return
    algorithm = checksum.partition(":")[0]
    with path.open("rb") as stream:
        found = f"{algorithm}:{hashlib.file_digest(stream, algorithm).hexdigest()}"
    if found != checksum:
        raise InputError(f"{url}: its checksum is {found}, not {checksum}; it is damaged or was replaced")


def _unpack(url: str, path: Path, folder: Path, inner: str) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if inner in member.filename]
            if not members:
                raise InputError(f"{url}: the archive holds no {inner or 'file'}")
            if (size := sum(member.file_size for member in members)) > shutil.disk_usage(folder).free:
                raise InputError(f"{url}: it unpacks to {size / 1e9:.1f} GB, more than is free")
            archive.extractall(folder, members)  # which keeps every name inside the folder
    except zipfile.BadZipFile as error:
        raise InputError(f"{url}: cannot be unpacked: {error}") from error
