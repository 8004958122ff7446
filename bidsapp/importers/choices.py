"""What the user says about a model, where its own files do not."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bidsapp.errors import InputError

# The contents of the ONNX files by name, and the manifest's fields.
Converted = tuple[dict[str, bytes], dict[str, Any]]

SEQUENCE_WORDS = {
    "t1c": r"t1w?(c|ce|gd|gad|post|km)|ct1|cet1",
    "t1": r"t1(w|n|pre)?",
    "t2": r"t2w?",
    "flair": r"(t2w?)?flair|t2f",
}


@dataclass(frozen=True)
class Choices:
    sequences: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    orientation: str | None = None
    folds: tuple[str, ...] = ()
    plain_trainer: bool = False
    trust_pickle: bool = False
    validated_after_surgery: bool = False


def input_fields(source: Path, names: Iterable[str], labels: list[str], given: Iterable[str]) -> dict[str, Any]:
    """The task and the sequences. A published model was not trained to miss one, so all are required."""
    names = list(names)
    if "brain" in labels:
        if len(names) != 1:
            raise InputError(f"{source}: it has {len(names)} inputs, but a brain model is given one image")
        return {"task": "brain", "sequences": ["any"], "required": []}
    sequences = list(given) or [_sequence(name) for name in names]
    if len(sequences) != len(names) or "" in sequences:
        raise InputError(f"{source}: say with --sequences what its {len(names)} inputs are; it calls them {names}")
    return {"task": "tumor", "sequences": sequences, "required": sequences}


def chosen_folds(source: Path, found: dict[str, Path], wanted: Iterable[str]) -> dict[str, Path]:
    if not found:
        raise InputError(f"{source}: no fold with weights in it")
    if absent := set(wanted) - set(found):
        raise InputError(f"{source}: no fold {', '.join(sorted(absent))}; it has {', '.join(found)}")
    return {name: found[name] for name in wanted} or found


def _sequence(name: str) -> str:
    plain = re.sub(r"[\W_]", "", name.lower())
    return next((sequence for sequence, words in SEQUENCE_WORDS.items() if re.fullmatch(words, plain)), "")
