"""What an anatomical image is, by its name and its sidecars."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from bidsapp.tables.words import words_of

NO_CONTRAST = re.compile(
    r"(pre|non?|without|wo|un)(gad|gd|con|ce$|enh)|pre$|^(none|no|nil|na|native?|plain|off|false|0)$"
)
CONTRAST_ACQUISITION = re.compile(r"gad|^gd|gd$|contrast|post(?!op|surg|rt|rad|tr|er)|^(t1w?|mprage|3d|ax)*(ce?|km)$")
SUBTRACTION_TYPES = {"SUB", "SUBTRACTION", "SUBTRACT", "MIP", "PROJECTION IMAGE", "PJN"}
SUBTRACTION_WORDS = {"sub", "subs", "subtraction", "subtracted", "subtract", "diff", "difference", "mip"}
REFORMAT_TYPES = {"DERIVED", "MPR", "REFORMATTED"}
REFORMAT_WORDS = {"reformat", "reformatted", "rfmt", "axmpr", "cormpr", "sagmpr", "tracmpr"}
SHORTEST_T2_ECHO_S = 0.04


class Contrast(IntEnum):
    """How surely an image has contrast. Scanners often name the agent in every series of a study."""

    NONE = 0
    IN_SIDECAR = 1
    IN_NAME = 2


@dataclass(frozen=True)
class Candidate:
    path: Path
    entities: Mapping[str, Any]
    metadata: Mapping[str, Any]

    @property
    def contrast(self) -> Contrast:
        if "ceagent" in self.entities:
            return Contrast.NONE if NO_CONTRAST.search(self.entities["ceagent"].lower()) else Contrast.IN_NAME
        acquisition = self.entities.get("acquisition", "").lower()
        if NO_CONTRAST.search(acquisition) or NO_CONTRAST.search(self._agent):
            return Contrast.NONE
        if CONTRAST_ACQUISITION.search(acquisition):
            return Contrast.IN_NAME
        return Contrast.IN_SIDECAR if self._agent else Contrast.NONE

    @property
    def echo_s(self) -> float | None:
        echo_s = self.metadata.get("EchoTime")
        return echo_s if isinstance(echo_s, int | float) else None

    @property
    def is_reformat(self) -> bool:
        if self._image_types:
            return bool(self._image_types & REFORMAT_TYPES)
        # In acq-, mpr is as often short for MPRAGE.
        return bool(self._labels & REFORMAT_WORDS) or self.entities.get("reconstruction", "").lower() == "mpr"

    def unfit(self, sequence: str) -> str | None:
        """Why it is no image of that sequence, whatever its suffix says."""
        if (modality := str(self.metadata.get("Modality") or "MR").upper()) not in ("MR", "MRI"):
            return f"its Modality is {modality}"
        last_word = words_of(str(self.metadata.get("SeriesDescription", "")))[-1:]
        if self._image_types & SUBTRACTION_TYPES or (self._labels | set(last_word)) & SUBTRACTION_WORDS:
            return "a subtraction or projection"
        if self._image_types & {"PHASE"}:
            return "a phase image"
        if sequence == "t2" and self.echo_s is not None and self.echo_s < SHORTEST_T2_ECHO_S:
            return f"its echo time of {1000 * self.echo_s:g} ms is too short for a T2"
        return None

    @property
    def _agent(self) -> str:
        for key in ("ContrastBolusIngredient", "ContrastBolusAgent"):
            if (agent := str(self.metadata.get(key) or "").lower()) not in ("", "unknown", "n/a"):
                return agent.replace(" ", "")
        return ""

    @property
    def _image_types(self) -> set[str]:
        stated = self.metadata.get("ImageType") or []
        return {str(kind).upper() for kind in (stated if isinstance(stated, list) else str(stated).split("\\"))}

    @property
    def _labels(self) -> set[str]:
        """Each whole label, and the words of one in camel case, such as mprageSub."""
        labels = [str(self.entities.get(name, "")) for name in ("acquisition", "reconstruction", "desc")]
        words = [word for label in labels for word in (label, *re.findall(r"[A-Z]?[a-z]+|[A-Z]+", label))]
        return {word.lower() for word in words}
