"""Closed lists of words. A cell that is on no list is refused, never guessed at."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Generic, TypeVar

Meaning = TypeVar("Meaning")

MISSING = frozenset(
    [
        *("n/a", "na", "n.a.", "n.a", "#n/a", "<na>", "nan", "nat", "null", ".", "-", "--", "---", "\u2013", "\u2014"),
        *("?", "??", "unknown", "unk", "not known", "n/k", "missing", "no data", "nd", "n/d", "n.d.", "pending", "tbd"),
        *("not available", "[not available]", "unavailable", "not applicable", "not assessed", "not determined"),
        *("not done", "not recorded", "not reported", "not specified", "not tested"),
    ]
)
DITTO_MARKS = frozenset(['"', "''", "\u3003", "\u201c", "\u201d", "\u201e", '-"-', "ditto", "same as above"])
SPREADSHEET_ERRORS = frozenset(
    [
        *("#ref!", "#value!", "#div/0!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!"),
        *("#bezug!", "#wert!", "#zahl!", "#valeur!", "#nom?", "#valor!"),
    ]
)


def words_of(text: str) -> list[str]:
    """The letters and digits, in lower case. A plus or minus sign at the end is a word too, as in `IDH-`."""
    plain = unicodedata.normalize("NFKC", text).casefold().strip()
    return re.findall(r"[^\W_]+|[+-]$", plain)


class Vocabulary(Generic[Meaning]):
    """Spellings, separated by commas, for each meaning. Case, spaces and punctuation do not count.

    Nor do the `filler` words, which may stand anywhere in a cell but say nothing by themselves.
    """

    def __init__(self, spellings: Mapping[Meaning, str], filler: str = "") -> None:
        self._filler = frozenset(filler.split())
        self._meanings = {self._key(one): meaning for meaning, text in spellings.items() for one in text.split(",")}
        self.examples = ", ".join(text.split(",")[0] for meaning, text in spellings.items() if meaning is not None)
        self.meaning = lru_cache(1024)(self._meaning)

    def knows(self, text: str) -> bool:
        return self._key(text) in self._meanings

    def _meaning(self, text: str) -> Meaning:
        """Raises KeyError for text that is not on the list."""
        return self._meanings[self._key(text)]

    def _key(self, text: str) -> str:
        # A spreadsheet writes 1 as 1.0, and the sign of -1 is no mere punctuation.
        if number := re.fullmatch(r"\s*(-?\d+(?:[.,]\d+?)??)(?:[.,]0+)?\s*", text):
            return number[1]
        key = "".join(word for word in words_of(text) if word not in self._filler)
        # Doubt and comparisons change what a word says.
        return key + "".join(re.findall(r"[?<>]", text))


YES, NO = "yes,y,1,true,present", "no,n,0,false,none,absent"
YES_NO = Vocabulary({True: YES, False: NO})
