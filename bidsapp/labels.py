"""The sequences and tumor labels, by the names that manifests, sidecars and tables use."""

from enum import StrEnum

SEQUENCES = ("t1", "t1c", "t2", "flair")
SEQUENCE_TITLES = {"t1": "T1", "t1c": "post-contrast T1", "t2": "T2", "flair": "FLAIR"}

NECROSIS, FLAIR, ENHANCING, CAVITY = 1, 2, 3, 4
LABELS = {"necrosis": NECROSIS, "flair": FLAIR, "enhancing": ENHANCING, "cavity": CAVITY}
LABEL_TITLES = {
    NECROSIS: "necrosis or non-enhancing core",
    FLAIR: "FLAIR abnormality",
    ENHANCING: "enhancing",
    CAVITY: "cavity",
}
# From the Okabe-Ito palette, which stays distinct for color-blind readers.
LABEL_COLORS = {NECROSIS: "#cc79a7", FLAIR: "#56b4e9", ENHANCING: "#e69f00", CAVITY: "#009e73"}

REGIONS = {"whole": (NECROSIS, FLAIR, ENHANCING), "core": (NECROSIS, ENHANCING), "enhancing": (ENHANCING,)}

NO_SESSION = "n/a"  # the session_id of a subject without sessions


class Phase(StrEnum):
    """A scan's place relative to the first surgery."""

    BEFORE = "before"
    AFTER = "after"


class Origin(StrEnum):
    """Who drew a mask."""

    MODEL = "model"
    SUPPLIED = "supplied"
    EDITED = "edited"
