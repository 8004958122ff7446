"""Which of a study's T1 series were made after the contrast agent went in."""

from collections.abc import Sequence
from dataclasses import dataclass

from bidsapp.ingest.descriptions import Contrast, described_contrast, for_navigation, normalized
from bidsapp.ingest.records import Acquisition, Kind, Verdict

EITHER = (Kind.T1, Kind.T1C)


@dataclass(frozen=True)
class Signs:
    """A study's signs of an injection. Series are given by their place in the study."""

    study: Sequence[Acquisition]
    t1s: list[int]
    said: list[Contrast | None]
    tagged: list[int]  # empty if every series names the agent, since the tag then describes the order form
    injected: list[int]


def with_contrast(study: Sequence[Acquisition], verdicts: Sequence[Verdict], *, in_order: bool) -> list[Verdict]:
    """The verdicts, with each `t1` settled as `t1`, `t1c` or `unsure`."""
    signs, settled = _signs(study, verdicts), list(verdicts)
    for index in signs.t1s:
        found = _by_itself(signs, index) or (_by_order(signs, index) if in_order else None) or _by_habit(signs, index)
        settled[index] = Verdict(found.kind, f"{verdicts[index].reason}; {found.reason}", found.candidates)
    return settled


def _signs(study: Sequence[Acquisition], verdicts: Sequence[Verdict]) -> Signs:
    places = range(len(study))
    t1s = [index for index in places if verdicts[index].kind in EITHER]
    said = [
        Contrast.AFTER if verdict.kind is Kind.T1C else described_contrast(acquisition.description)
        for acquisition, verdict in zip(study, verdicts)
    ]
    tagged = [index for index in places if study[index].contrast_agent]
    if len(tagged) == len(study) or any(said[index] is Contrast.BEFORE for index in tagged):
        tagged = []
    # A sign that comes ahead of a T1 called "pre" is a word of the protocol's name, or a perfusion scan without agent.
    last_before = max((index for index in t1s if said[index] is Contrast.BEFORE), default=-1)
    injected = [
        index
        for index in places[last_before + 1 :]
        if said[index] is Contrast.AFTER or index in tagged or verdicts[index].kind is Kind.DSC
    ]
    return Signs(study, t1s, said, tagged, injected)


def _by_itself(signs: Signs, index: int) -> Verdict | None:
    if signs.said[index] is Contrast.BEFORE:
        return Verdict(Kind.T1, "described as before contrast")
    if signs.said[index] is Contrast.AFTER:
        return Verdict(Kind.T1C, "described as after contrast")
    if index in signs.tagged:
        return Verdict(Kind.T1C, "its header names a contrast agent")
    return None


def _by_order(signs: Signs, index: int) -> Verdict | None:
    """Once the agent is in, it stays."""
    if any(signs.said[later] is Contrast.BEFORE for later in signs.t1s if later > index):
        return Verdict(Kind.T1, "it comes ahead of a T1 described as before contrast")
    if not signs.injected:
        return None
    first, earlier = signs.injected[0], [other for other in signs.t1s if other < index]
    if index > first:
        if signs.tagged:
            return Verdict(Kind.UNSURE, "it follows the injection, but unlike others names no agent", EITHER)
        return Verdict(Kind.T1C, "it follows the injection", EITHER if signs.t1s[0] >= first else ())
    # The first scan after the injection is often a volume that nobody renamed.
    if index == first - 1 and not signs.tagged:
        if _repeats(signs, index):
            return Verdict(Kind.UNSURE, "it repeats a T1 just ahead of the first sign of contrast", EITHER)
        if any(signs.said[other] is Contrast.BEFORE for other in earlier):
            return Verdict(Kind.T1, "it comes just ahead of the first sign of contrast", EITHER)
    return Verdict(Kind.T1, "it comes ahead of the injection")


def _by_habit(signs: Signs, index: int) -> Verdict:
    acquisition = signs.study[index]
    if signs.tagged:
        return Verdict(Kind.T1, "other series name a contrast agent, and it does not")
    if any(signs.said[other] is Contrast.AFTER for other in signs.t1s):
        return Verdict(Kind.T1, "another T1 is described as after contrast, and it is not", EITHER)
    if acquisition.contrast_agent and len(signs.t1s) == 1:
        return Verdict(Kind.T1C, "the study names a contrast agent, and has no other T1", EITHER)
    if acquisition.contrast_agent:
        return Verdict(Kind.UNSURE, "the whole study names a contrast agent", EITHER)
    if _repeats(signs, index) or any(signs.said[other] is Contrast.BEFORE for other in signs.t1s):
        return Verdict(Kind.UNSURE, "it may be the repeat after contrast", EITHER)
    volume = acquisition.volume or "3d" in normalized(acquisition.description).split()
    if (volume and len(signs.study) == 1) or for_navigation(acquisition.description):
        return Verdict(Kind.UNSURE, "a scan for navigation mostly has contrast, but nothing says so", EITHER)
    return Verdict(Kind.T1, "nothing in the study speaks of contrast", EITHER)


def _repeats(signs: Signs, index: int) -> bool:
    """The same protocol again, with other series in between; straight after, it is a retake."""
    name = normalized(signs.study[index].description)
    return any(normalized(signs.study[other].description) == name for other in signs.t1s if other < index - 1)
