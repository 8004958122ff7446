"""Download a published file, check it, and unpack it."""

import logging
import re
import shutil
import tempfile
import zipfile
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import pooch

from bidsapp.errors import InputError
from bidsapp.files import PARTIAL_SUFFIX, sha256

logger = logging.getLogger(__name__)

CHECKSUM = re.compile(r"md5:[0-9a-f]{32}|sha256:[0-9a-f]{64}")
TIMEOUT_SECONDS = 60
CHUNK_BYTES = 2**20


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
        _download(url, checksum, download)
        if fetched_path(url, content) == content:
            _unpack(url, download, content, inner)
        else:
            download.rename(fetched_path(url, content))
        content.replace(folder)
    return fetched_path(url, folder)


def fetched_path(url: str, folder: Path) -> Path:
    """Where `fetch` puts a download: the folder itself for an archive, or else a file in it."""
    name = PurePosixPath(urlsplit(url).path).name or "download"
    return folder if name.endswith(".zip") else folder / name


class _Progress:
    """What pooch asks of a progress bar, as a line in the log for each tenth of a download."""

    def __init__(self) -> None:
        self.total = self._received = 0

    def update(self, count: int) -> None:
        before, self._received = self._received, self._received + count
        if 0 < self._received < self.total and 10 * before // self.total < 10 * self._received // self.total:
            logger.info("%.0f of %.0f MB", self._received / 1e6, self.total / 1e6)

    def reset(self) -> None:
        self._received = 0

    def close(self) -> None:
        logger.info("downloaded")


def _download(url: str, checksum: str | None, path: Path) -> None:
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(_Progress(), chunk_size=CHUNK_BYTES, timeout=TIMEOUT_SECONDS)
    try:
        pooch.retrieve(url, checksum, path.name, path.parent, downloader=downloader)
    except OSError as error:
        raise InputError(f"{url}: cannot be downloaded: {error}") from error
    except ValueError as error:
        raise InputError(f"{url}: its checksum is not {checksum}; it is damaged or was replaced") from error
    if checksum is None:
        logger.warning("%s was not verified; to get this very file again, use --checksum sha256:%s", url, sha256(path))


def is_within(path: str, inner: str) -> bool:
    """Whether these folder names occur in the path, whole: `t2f` is not `t2f_t1c`. Any path is within none."""
    return not inner or f"/{inner}/" in f"/{path}"


def _unpack(url: str, path: Path, folder: Path, inner: str) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if is_within(member.filename, inner)]
            if not members:
                raise InputError(f"{url}: the archive holds no {inner or 'file'}")
            if (size := sum(member.file_size for member in members)) > shutil.disk_usage(folder).free:
                raise InputError(f"{url}: it unpacks to {size / 1e9:.1f} GB, more than is free")
            archive.extractall(folder, members)  # which keeps every name inside the folder
    except zipfile.BadZipFile as error:
        raise InputError(f"{url}: cannot be unpacked: {error}") from error
