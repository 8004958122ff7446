"""What the numbers in a supplied tumor mask mean."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bidsapp.errors import InputError
from bidsapp.labels import CAVITY, ENHANCING, FLAIR, LABELS, NECROSIS
from bidsapp.tables.read import read_table
from bidsapp.tables.words import Vocabulary

BACKGROUND = 0
NONENHANCING = -1  # the FLAIR abnormality, unless the scheme has a label for that too; then it is part of the core
TISSUES = Vocabulary(
    {
        ENHANCING: "enhancing,enhancement,enhanced,et,ce,cet,active,enhancing core",
        NECROSIS: "necrosis,necrotic,necrotic core,ncr,nc,net,netc,ncr net,non-enhancing core,necrotic non-enhancing,"
        "necrotic non-enhancing core,necrosis non-enhancing,necrosis non-enhancing core,necrosis cyst",
        FLAIR: "flair,t2,t2 flair,flair t2,ed,snfh,edema,oedema,edematous invaded,edematous infiltrated,infiltration,"
        "edema infiltration,non-enhancing flair,non-enhancing t2,non-enhancing t2 flair,flair edema",
        NONENHANCING: "non-enhancing,nonenhancement,unenhancing,non-ce,nce,ncet",
        CAVITY: "cavity,resection cavity,resection,rc",
        BACKGROUND: "background,bg,clear,none,ignore",
    },
    filler="tumor tumour tissue region lesion label volume and or of the contrast gd gadolinium residual surrounding "
    "peritumoral peritumoural vasogenic signal abnormality abnormalities hyperintensity hyperintense changes surgical",
)
AFTER_SURGERY = re.compile(r"post[\s_-]?(resection|operative|op|surgical)\b[\s_-]*", re.IGNORECASE)
NAMES = {value: name for name, value in LABELS.items()} | {BACKGROUND: "background"}


@dataclass(frozen=True)
class LabelScheme:
    source: str  # where it was stated
    meanings: Mapping[int, int]  # a mask's number -> gliometry's label

    @property
    def lacking(self) -> list[str]:
        """The tissues that it has no number for. Their volumes are unknown, not zero."""
        return [name for name, value in LABELS.items() if value not in self.meanings.values()]

    def __str__(self) -> str:
        return ",".join(f"{number}={NAMES[label]}" for number, label in sorted(self.meanings.items()))


SCHEMES = {
    name: LabelScheme(name, meanings)
    for name, meanings in {
        "gliometry": {1: NECROSIS, 2: FLAIR, 3: ENHANCING, 4: CAVITY},
        "brats2021": {1: NECROSIS, 2: FLAIR, 4: ENHANCING},
        "brats2023": {1: NECROSIS, 2: FLAIR, 3: ENHANCING},
        "brats2024": {1: NECROSIS, 2: FLAIR, 3: ENHANCING, 4: CAVITY},
        "hd-glio": {1: FLAIR, 2: ENHANCING},
    }.items()
}
HOW_TO_SAY = f"say what they mean with --mask-labels ({', '.join(SCHEMES)}, or such as 1=enhancing,2=flair)"


def parse_scheme(text: str) -> LabelScheme:
    """As `--mask-labels` takes it: a scheme's name, or such as `1=enhancing,2=flair`."""
    if known := SCHEMES.get(text.strip().lower()):
        return known
    meanings: dict[int, int] = {}
    for pair in text.split(","):
        number, _, name = (part.strip() for part in pair.partition("="))
        tissue = _tissue(name)
        if not number.isdecimal() or not 0 < int(number) < 256 or int(number) in meanings or tissue is None:
            raise InputError(
                f"--mask-labels {text}: give one of {', '.join(SCHEMES)}, or each number from 1 to 255 once, "
                f"as in 1=enhancing,2=flair, with the tissues {', '.join(NAMES.values())}"
            )
        meanings[int(number)] = tissue
    return LabelScheme("--mask-labels", _settled(meanings))


def read_label_table(path: Path) -> tuple[LabelScheme, dict[int, InputError]]:
    """A dseg.tsv; and the error for each number whose name is not understood, which matters if a mask has it."""
    meanings: dict[int, int] = {}
    faults = {}
    for row in read_table(path, ["index", "name"]).rows:
        number, tissue = row.number("index", minimum=0), _tissue(row.cells["name"])
        if number is None or number % 1 or int(number) in meanings:
            raise row.error("index", "but each row needs a whole number of its own")
        if tissue is None:
            faults[int(number)] = row.error("name", f"which is none of {', '.join(NAMES.values())}; {HOW_TO_SAY}")
        elif number == 0 and tissue != BACKGROUND:
            raise row.error("name", "but 0 must be the background")
        elif number:
            meanings[int(number)] = tissue
    return LabelScheme(path.name, _settled(meanings)), faults


def _tissue(name: str) -> int | None:
    """A name may be followed by its abbreviation in brackets."""
    parts = [part for part in re.split(r"[()]", AFTER_SURGERY.sub("", name)) if part.strip()]
    if not parts or not all(map(TISSUES.knows, parts)):
        return None
    found = {TISSUES.meaning(part) for part in parts}
    if len(found) > 1:
        found.discard(NONENHANCING)
    return found.pop() if len(found) == 1 else None


def _settled(meanings: Mapping[int, int]) -> dict[int, int]:
    nonenhancing = NECROSIS if FLAIR in meanings.values() else FLAIR
    return {number: nonenhancing if tissue == NONENHANCING else tissue for number, tissue in meanings.items()}
