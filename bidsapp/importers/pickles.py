"""Read pickles and torch checkpoints as plain data. A pickle can otherwise run any code."""

import codecs
import pickle
import struct
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bidsapp.errors import InputError

# NumPy 1 kept these in `core`, and NumPy 2 in `_core`.
NUMPY_MAKERS = {
    f"numpy.{package}.multiarray.{maker.__name__}": maker
    for package in ("core", "_core")
    for maker in (np.float64().__reduce__()[0], np.zeros(0).__reduce__()[0])
    if callable(maker)
}
PLAIN = NUMPY_MAKERS | {
    "numpy.ndarray": np.ndarray,
    "numpy.dtype": np.dtype,
    "collections.OrderedDict": OrderedDict,
    "builtins.set": set,
    "_codecs.encode": codecs.encode,
}
UNREADABLE = (pickle.UnpicklingError, struct.error, EOFError, RuntimeError, LookupError, ValueError, ImportError)
NUMBER_TYPES = [type(np.dtype(code)) for code in "?bBhHiIlLqQefd"]


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in PLAIN:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return PLAIN[f"{module}.{name}"]


def read_pickle(path: Path, *, trust: bool) -> Any:
    try:
        with path.open("rb") as stream:
            return (pickle.Unpickler if trust else _PlainUnpickler)(stream).load()
    except UNREADABLE as error:
        raise _refusal(path, trust) from error


def read_checkpoint(path: Path, *, trust: bool) -> Any:
    try:
        with torch.serialization.safe_globals([*((value, name) for name, value in PLAIN.items()), *NUMBER_TYPES]):
            return torch.load(path, "cpu", weights_only=not trust)
    except UNREADABLE as error:
        raise _refusal(path, trust) from error


def _refusal(path: Path, trust: bool) -> InputError:
    if trust:
        return InputError(f"{path}: it is damaged, is no checkpoint, or needs a package that is not installed")
    return InputError(
        f"{path}: it is damaged, or holds more than numbers and text. Loading such a file can run any code; "
        "if you trust its source, pass --trust-pickle"
    )
