"""Sort any heap of files into DICOM series."""

import struct
import sys
import warnings
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pydicom
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from bidsapp.ingest.headers import MR_IMAGES, dicom_acquisition, dicom_origin, number
from bidsapp.ingest.records import Kind, Series, Verdict, signature_of

UNREADABLE = (
    OSError, EOFError, ValueError, KeyError, TypeError, NotImplementedError, struct.error, zlib.error,
    pydicom.errors.InvalidDicomError, pydicom.errors.BytesLengthException,
)  # fmt: skip
SORTING_TAGS = {
    keyword: Tag(keyword)
    for keyword in (
        "ImageType", "SOPClassUID", "SOPInstanceUID", "PatientID", "EchoTime", "StudyInstanceUID", "SeriesInstanceUID",
        "SeriesNumber", "InstanceNumber", "ImagePositionPatient",
    )
}  # fmt: skip
SERIES_TAGS = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber")
LAST_SORTING_TAG = int(max(SORTING_TAGS.values()))
# Phase, real and imaginary parts, and Dixon's fat and opposed-phase images, that share a series with the image proper.
COMPANIONS = frozenset(["P", "PHASE", "R", "REAL", "I", "IMAGINARY", "F", "FAT", "OP", "OUT_PHASE"])


class Instance(NamedTuple):
    """The little that is read of every file. A series' other tags are read from one of its files."""

    path: Path
    series: str
    identity: str  # the same for two copies of one image
    size: int
    is_mr: bool
    image_type: str
    echo_ms: float | None


class Damaged(NamedTuple):
    path: Path
    cause: str


def read_instance(path: Path) -> Instance | Damaged | None:
    """None for a file that is not a DICOM object."""
    try:
        with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            start = stream.read(132)
            # Old archives leave out the preamble, and start with a tag of group 2 or 8.
            if start[128:] != b"DICM" and not (start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00"):
                return Damaged(path, "it is empty, or not DICOM") if path.suffix.lower() in (".dcm", ".ima") else None
            size = stream.seek(0, 2)
            stream.seek(0)
            header = read_partial(stream, _past_sorting_tags, force=True, specific_tags=list(SORTING_TAGS.values()))
    except UNREADABLE as error:
        return Damaged(path, getattr(error, "strerror", None) or "its header is damaged")
    if header.file_meta.get("MediaStorageSOPClassUID") == pydicom.uid.MediaStorageDirectoryStorage:
        return None
    text = {keyword: _undecoded(header, tag) for keyword, tag in SORTING_TAGS.items()}
    if not text["SeriesInstanceUID"]:
        return Damaged(path, "its header is cut short, or names no series")
    return Instance(
        path,
        sys.intern(" ".join(text[keyword] for keyword in SERIES_TAGS)),
        " ".join(text[keyword] for keyword in ("SOPInstanceUID", "InstanceNumber", "ImagePositionPatient")),
        size,
        text["SOPClassUID"] in MR_IMAGES,
        sys.intern(text["ImageType"]),
        number(text["EchoTime"]),
    )


def group_instances(instances: Sequence[Instance]) -> list[list[Instance]]:
    by_series = defaultdict(list)
    for instance in instances:
        by_series[instance.series].append(instance)
    return list(by_series.values())


def sources_of(root: Path, groups: Sequence[Sequence[Instance]]) -> list[str]:
    """A series goes by its folder where it has one to itself, and else by its first file."""
    folders = [{instance.path.parent for instance in group} for group in groups]
    sharing = Counter(folder for own in folders for folder in own)
    sources = []
    for group, own in zip(groups, folders):
        first = group[0].path
        alone = len(own) == 1 and sharing[first.parent] == 1 and first.parent != root
        sources.append((first.parent if alone else first).relative_to(root).as_posix())
    return sources


def read_series(named: tuple[str, Sequence[Instance]]) -> Series:
    source, group = named
    images = _main_images(group)
    files, key = tuple(image.path for image in images), signature_of(group[0].series)
    signature = signature_of(key, sorted((image.identity, image.size) for image in images))
    longest_echo_ms = max((image.echo_ms for image in images if image.echo_ms), default=None)
    # The largest file is the least likely to be cut short.
    sample = max(images, key=lambda image: image.size).path
    try:
        with warnings.catch_warnings(action="ignore"):
            header = pydicom.dcmread(sample, stop_before_pixels=True, force=True)
            origin, acquisition = dicom_origin(header), dicom_acquisition(header, len(files), longest_echo_ms)
    except UNREADABLE:
        verdict = Verdict(Kind.UNSURE, "cannot be read: its header is damaged")
        return Series(source, files, key, signature, verdict=verdict, dicom=True, damaged=True)
    return Series(source, files, key, signature, origin, acquisition, dicom=True)


def _main_images(group: Sequence[Instance]) -> list[Instance]:
    """Without copies, private objects, a scout picture that is tucked in, and companion images."""
    unique = {instance.identity: instance for instance in sorted(group, key=lambda one: one.size)}
    images = [instance for instance in unique.values() if instance.is_mr] or list(unique.values())
    counts = Counter(image.image_type for image in images)
    main = max(sorted(counts), key=lambda kind: (not COMPANIONS & set(kind.split("\\")), counts[kind]))
    return sorted(image for image in images if image.image_type == main)


def _past_sorting_tags(tag: int, vr: str | None, length: int) -> bool:
    return int(tag) > LAST_SORTING_TAG


def _undecoded(header: pydicom.Dataset, tag: int) -> str:
    """Decoding and validating the values would take longer than reading the file."""
    element: Any = header.get_item(tag, keep_deferred=True)
    value = None if element is None else element.value
    return value.decode("latin-1").strip("\0 ") if isinstance(value, bytes) else str(value or "")
