"""--pattern: the user's word on how a tree of image files is laid out."""

import re

from bidsapp.errors import InputError
from bidsapp.ingest.file_names import ANY_SEQUENCE, DATE, EXTENSION, describes_image

FIELDS = {"patient": None, "session": None, "sequence": None, "date": DATE, "day": r"-?\d+", "week": r"\d+"}
EXAMPLE = "'{patient}/{date}/{sequence}.nii.gz'"


class Ambiguous(Exception):
    """The path fits the pattern in more than one way."""


def check_pattern(pattern: str) -> None:
    names = re.findall(r"\{([^{}]*)\}", pattern)
    if unknown := sorted(set(names) - set(FIELDS)):
        raise InputError(f"--pattern: {{{unknown[0]}}} is none of {', '.join(f'{{{name}}}' for name in FIELDS)}")
    if not {"patient", "sequence"} <= set(names):
        raise InputError(f"--pattern needs {{patient}} and {{sequence}}, as in {EXAMPLE}")


def match_pattern(pattern: str, source: str) -> dict[str, str] | None:
    """The fields of a path under SOURCE. Any image extension stands for every other."""
    pattern, path = EXTENSION.sub("", pattern.replace("\\", "/").removeprefix("./")), EXTENSION.sub("", source)
    # In `p_01_t1_post`, only the usual words for a sequence show where the id ends.
    usual = _fields(pattern, path, "[^/]+?", ANY_SEQUENCE)
    sequence = None
    if usual and not describes_image(usual["patient"].rpartition("_")[2] if "_" in usual["patient"] else ""):
        sequence = re.escape(usual["sequence"])
    shortest, longest = (_fields(pattern, path, text, sequence) for text in ("[^/]+?", "[^/]+"))
    if shortest != longest:
        raise Ambiguous
    return shortest


def _fields(pattern: str, path: str, any_text: str, sequence: str | None) -> dict[str, str] | None:
    parts, seen = [], set()
    for part in re.split(r"(\{\w+\}|\*)", pattern):
        name = part.strip("{}")
        if part == "*":
            parts.append("[^/]*" if any_text == "[^/]+" else "[^/]*?")
        elif not part.startswith("{") or name not in FIELDS:
            parts.append(re.escape(part))
        elif name in seen:
            parts.append(f"(?P={name})")
        else:
            seen.add(name)
            parts.append(f"(?P<{name}>{(sequence if name == 'sequence' else FIELDS[name]) or any_text})")
    match = re.fullmatch("".join(parts), path, re.IGNORECASE)
    return match.groupdict() if match else None
