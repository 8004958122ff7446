"""What a series description says, in the words of the scanner makers and of radiographers."""

import re
import unicodedata
from enum import Enum

from bidsapp.ingest.records import Kind, Verdict


class Contrast(Enum):
    BEFORE = "before"
    AFTER = "after"


def _terms(*patterns: str) -> re.Pattern[str]:
    """Any of the patterns, as whole words of a normalized description."""
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b")


# In order: "ADC" wins over "diffusion", and "T1 subtraction" is no T1.
NOT_ANATOMY = {
    "a localizer": _terms(
        r"\w*locali[sz]\w*", r"\w*scout\w*", r"\w*survey\w*", r"loc\w?", r"3 ?pl\w*", r"tri ?pl\w*", "plan ?scan",
        r"smart ?brain", "pilot", "reperage", "topogram", r"aa ?head\w*", "positioning",
    ),
    "a calibration": _terms(r"cal(ib\w*)?", "ref ?scan", r"field ?map\w*", r"b ?[01] ?map", "shim", "sbref", "coil"),
    "a document": _terms(r"screen ?(save|shot|capture)\w*", "report", r"phoenix\w*", "key images?", "dose", "scanned"),
    "a subtraction": _terms(r"sub", r"subs", r"subt\w*", "soustraction", "minus"),
    "a reformat": _terms(
        r"reformat\w*", "refor", "ref", "rfmt", r"recon[sd]?", r"reconstr\w*", r"mpr (ax\w*|cor\w*|sag\w*|tra\w*) mpr",
        r"(min?|m) ?ips?", "pjn", "processed", "fused", "fusion",
    ),
    "a map": _terms(
        r"maps?", r"mapping", r"r? ?cb[vf]", r"rel ?(cb[vf]|mtt)", "mtt", "ttp", "tmax", "ktrans", r"(col ?)?fa", "e ?adc",
        r"exp(onential)?", r"aniso\w*", "tensor", "phase", "pha", "rho", r"relax\w*", r"inv ?[12]",
    ),
    "diffusion": _terms(r"\w*diff\w*", r"\w*dwi\w*", r"\w?dw", r"\w?dti\w*", "dki", r"trace\w*", "resolve", r"b ?\d{3,4}", "hardi"),
    "T2* or susceptibility": _terms(
        "t2 star", r"\w?swi\w*", r"e?swan", r"suscept\w*", r"hemo\w*", r"haem\w*", "heme", "blood", r"ven ?bold", "medic",
        "merge", "mpgr",
    ),
    "angiography": _terms(r"\w*tof\w*", r"mr[av]", r"angio\w*", r"veno\w*", "cow", "pca?", "tricks", "twist", "flow"),
    "a functional or dynamic scan": _terms(
        r"f ?mri", r"bold", r"rest(ing)?", "task", r"\w*asl", "dce", r"permeab\w*", "motor", "language", "cine"
    ),
    "spectroscopy": _terms(r"spect\w*", "mrs", "svs", "csi", "press", "probe", "steam"),
    "another weighting": _terms("stir", "dir", "ciss", r"fiesta\w*", r"tru[ef]+i\w*", "b ?ffe", "fgatir"),
    "not the brain": _terms(r"\w?spine", r"cervical", "thoracic", "lumbar", "neck", "[hbl]ws", "abdomen", "pelvis"),
}  # fmt: skip
ADC = _terms(r"\w*(?<!e)adc", r"apparent diff\w*", "(average|avg) dc", "avdc")
EXPONENTIAL = _terms("eadc", r"exp(onential)?")
DSC = _terms("dsc", r"\w*perf\w*", "pwi", "presto")
T1_TECHNIQUES = _terms(
    r"mp ?2? ?rage", "mpr", r"\w*spgr", "bravo", "tfe", "tfl", r"fl ?3 ?d", "flash", "vibe", "thrive", "lava", "rage"
)
T1, T2 = _terms("t1"), _terms("t2")
FLAIR = _terms(r"\w*flair\w*", r"dark ?fluid", "da ?fl", "tirm", r"spc ?ir", "flr", r"fluid att\w*", "long tr")
GRADIENT_ECHO = _terms("gre", "ffe", r"grad\w*", r"fl ?2 ?d", "flash", "ge", "epi", r"ep ?2 ?d")
PROTON_DENSITY = _terms(r"pdw?", r"proton\w*", "dp")
NAVIGATION = _terms(
    r"\w*stealth\w*", r"brain ?lab\w*", r"\w*neuronav\w*", r"nav(i|igation)?", r"stereo\w*", r"gamma\w*", "srs",
    r"fiducial\w*", "planning", "wand",
)  # fmt: skip

# "With and without" names the whole protocol, and "post-op" the surgery.
NO_EVIDENCE = _terms(
    r"(pre|wo|w o|without) (and |plus )?(post|w|with)", r"(post|w|with) (and |plus )?(pre|wo|w o|without)", "wwo",
    r"(pre|post) ?(op\w*|surg\w*|rt|rad\w*|treat\w*|proc\w*|biopsy|bx|fossa|scan|sat)", r"(with|w|without|wo) (fs|fat\w*)",
)  # fmt: skip
AGENT = (
    r"(gad\w*|gd|contrast\w*|kontrast\w*|con|cont|km|mdc|ce|iv|dotarem|magnevist|multihance|prohance|omniscan"
    r"|clariscan|inj\w*)"
)
BEFORE = _terms(
    rf"(pre|non?|without|wo|w o|sans|sin|senza|ohne|sem|zonder) ?(c|{AGENT})", "pre", "prae", r"nati(v|ve|f)", "wo",
    "w o", "without", "plain", "(un|non ?)enhanced", "nc",
)  # fmt: skip
AFTER = _terms(
    rf"(post ?)?{AGENT}", "post ?c?", "pg", "c", "with$", "w$", "enhanced", r"delay\w*", "(t1|se|fs) plus", "plus$"
)


def normalized(description: str) -> str:
    """Lower-case words with single spaces, where `AxT1W+C` becomes `ax t1 plus c`."""
    text = unicodedata.normalize("NFKD", description).encode("ascii", "ignore").decode().lower()
    # A BIDS subject is no subtraction, and denoising is no reformat.
    text = re.sub(r"\bsub-[a-z0-9]+|(air[ _]?)?recon[ _]?dl|dl[ _]?recon", " ", text)
    text = re.sub(r"t2w?\s*(\*|star)", " t2 star ", text)
    text = re.sub(r"(?<![a-z])c-(?![a-z0-9])|(?<= )-c\b", " pre ", text)
    # Not the end of a word such as "test1" or "post2".
    text = re.sub(r"(?<!pos)(?<!tes)(?<!scou)t([12])(?!\d(?!d))(wi?(?!o|ith)|_?weighted)?", r" t\1 ", text)
    text = re.sub(r"flair|spgr|bravo|mprage|post(?!er)|[23]d(?![a-eg-z])", r" \g<0> ", text.replace("+", " plus "))
    text = re.sub(r"\b(ax|axial|cor|sag|tra|se|fs)(c|gd|gad|km|pre)\b", r"\1 \2", text)
    return " ".join(re.sub(r"[^a-z0-9]", " ", text).split())


def described_kind(description: str) -> Verdict | None:
    """None if the words name no kind of image. Any T1 is `t1` here; contrast is settled for the study as a whole."""
    text = normalized(description)
    if (word := ADC.search(text)) and not EXPONENTIAL.search(text):
        return _said(Kind.ADC, word)
    for what, terms in NOT_ANATOMY.items():
        if terms.search(text):
            return Verdict(Kind.OTHER, f"{what}, by its description")
    if word := DSC.search(text):
        if T1.search(text) or T1_TECHNIQUES.search(text):
            return Verdict(Kind.OTHER, "T1 perfusion, by its description")
        return _said(Kind.DSC, word)
    if T1.search(text) and T2.search(text):
        return None
    if word := T1.search(text):
        return _said(Kind.T1, word)
    if word := FLAIR.search(text):
        return _said(Kind.FLAIR, word)
    if word := T2.search(text):
        if GRADIENT_ECHO.search(text):
            return Verdict(Kind.OTHER, "T2*, by its description")
        return _said(Kind.T2, word)
    if word := T1_TECHNIQUES.search(text):
        return _said(Kind.T1, word)
    if PROTON_DENSITY.search(text):
        return Verdict(Kind.OTHER, "proton density, by its description")
    if GRADIENT_ECHO.search(text) and not AFTER.search(text):
        return Verdict(Kind.OTHER, "a gradient echo, by its description")
    return None


def described_contrast(description: str) -> Contrast | None:
    text = NO_EVIDENCE.sub("|", normalized(description))
    if BEFORE.search(text):
        return Contrast.BEFORE
    return Contrast.AFTER if AFTER.search(text) else None


def for_navigation(description: str) -> bool:
    return bool(NAVIGATION.search(normalized(description)))


def _said(kind: Kind, word: re.Match[str]) -> Verdict:
    return Verdict(kind, f"described as {word[0]}")
