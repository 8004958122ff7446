"""What a series description says, in the words of the scanner makers and of radiographers."""

import re
import unicodedata
from enum import Enum

from bidsapp.ingest.records import Kind, Verdict


class Contrast(Enum):
    BEFORE = "before"
    AFTER = "after"


def _terms(*lines: str) -> re.Pattern[str]:
    """Any of the alternatives in the lines, as whole words of a normalized description."""
    return re.compile(rf"\b(?:{'|'.join(lines)})\b")


NOT_ANATOMY = {
    "a localizer": _terms(
        r"\w*locali[sz]\w*|\w*scout\w*|\w*survey\w*|loc\w?|3 ?pl\w*|tri ?pl\w*|plan ?scan|smart ?brain|pilot",
        r"reperage|topogram|aa ?head\w*|positioning|pos ?disp",
    ),
    "a calibration": _terms(r"cal(ib\w*)?|ref ?scan|field ?map\w*|b ?[01] ?map|shim|sbref"),
    "a document": _terms(r"screen ?(save|shot|capture)\w*|report|phoenix\w*|key images?|scanned"),
    "a subtraction": _terms(r"sub|subs|subt\w*|soustraction|minus"),
    "a reformat": _terms(
        r"reformat\w*|refor|ref|rfmt|recon[sd]?|reconstr\w*|mpr (ax\w*|cor\w*|sag\w*|tra\w*) mpr",
        r"mpr ?(range|collection|thick)|(min?|m) ?ips?( ?images\w*)?|pjn|processed|fused|fusion",
    ),
    "a map": _terms(
        r"maps?|mapping|r? ?cb[vf]|rel ?(cb[vf]|mtt)|mtt|ttp|tmax|ktrans|(col ?)?fa(?! \d)|e ?adc|exp(onential)?",
        r"aniso\w*|tensor|phase|pha( ?images)?|ph$|rho|relax\w*|inv ?[12]",
    ),
    "diffusion": _terms(
        r"\w*diff\w*|\w*dwi\w*|\w?dw|\w?dti\w*|dki|trace\w*|resolve|s?b ?\d{3,4}|b0|hardi|isotropic image"
    ),
    "T2* or susceptibility": _terms(
        r"t2 star|\w?swi\w*|e?swan|suscept\w*|hemo\w*|haem\w*|heme|(?<!black )blood|ven ?bold|medic|merge|mpgr",
        r"mag ?images",
    ),
    "angiography": _terms(r"\w*tof\w*|mr[av]|angio\w*|veno\w*|cow|pca|tricks|twist|flow(?! comp)"),
    "a functional or dynamic scan": _terms(
        r"f ?mri|bold|rest(ing)?|task|\w*asl|dce|permeab\w*|motor|language|cine|moco ?series"
    ),
    "spectroscopy": _terms(r"spect\w*|mrs|svs|csi|press|probe( ?s[vi])?|steam"),
    "another weighting": _terms(r"stir|dir|ciss|fiesta\w*|tru[ef]+i\w*|b ?ffe|fgatir"),
    "not the brain": _terms(r"\w?spine|cervical|thoracic|lumbar|neck|[hbl]ws|abdomen|pelvis"),
}
ADC = _terms(r"\w*(?<!e)adc|apparent diff\w*|(average|avg) dc|avdc")
EXPONENTIAL = _terms(r"eadc|exp(onential)?")
DSC = _terms(r"dsc|\w*perf\w*|pwi|presto")
T1, T2 = _terms("t1"), _terms("t2")
# Not a bare "mpr", which is as often a reformat as an MPRAGE.
T1_TECHNIQUES = _terms(r"mp ?2? ?rage|mpr ns|\w*spgr|bravo|tfe|tfl|fl ?3 ?d|flash|vibe|thrive|lava|rage")
FLAIR = _terms(r"flair|\w*dark ?fl\w*|da ?fl|tirm|spc ?ir|flr|fluid att\w*|long tr")
GRADIENT_ECHO = _terms(r"gre|ffe|grad\w*|fl ?2 ?d|flash|(?<!se )ge|epi|ep ?2 ?d")
PROTON_DENSITY = _terms(r"pdw?|proton\w*|dp")
NAVIGATION = _terms(
    r"\w*stealth\w*|brain ?lab\w*|\w*neuronav\w*|nav(i|igation)?|stereo\w*|gamma\w*|srs|fiducial\w*|planning|wand"
)

# "With and without" names the whole protocol, and "post-op" the surgery.
NO_EVIDENCE = _terms(
    r"(pre|wo|w o|without) (and |plus )?(post|w|with)|(post|w|with) (and |plus )?(pre|wo|w o|without)|wwo",
    r"(pre|post) ?(op\w*|surg\w*|rt|rad\w*|treat\w*|proc\w*|biopsy|bx|fossa|scan|sat)",
    r"(with|w|without|wo) (fs|fat\w*)",
)
AGENT = (
    r"(gad\w*|gd|[ck]ontras\w*|con|cont|km|cm|mdc|ce|c?iv|dotarem|magnevist|multihance|prohance|omniscan|clariscan"
    r"|inj\w*)"
)
BEFORE = _terms(
    rf"(pre|non?|without|wo|w o|sans|sin|senza|ohne|sem|s|zonder) ?{AGENT}|(pre|non?|wo) ?c|pre|prae|nati(v|ve|f)",
    r"wo|w o|without|plain|(un|non ?)enhanced|nc",
)
AFTER = _terms(
    rf"(?<!\d )cm|(post ?|w)?(?!cm){AGENT}|post ?c?|pg|w?c|with$|(?<!t1 )w$|enhanced|delay\w*|(t1|se|fs) plus|plus$"
)


def normalized(description: str) -> str:
    """Lower-case words with single spaces, where `AxT1W+C` becomes `ax t1 plus c`."""
    text = unicodedata.normalize("NFKD", description).encode("ascii", "ignore").decode().lower()
    # A BIDS subject is no subtraction, and denoising is no reformat.
    text = re.sub(r"\bsub-[a-z0-9]+|(air[ _]?)?recon[ _]?dl|dl[ _]?recon", " ", text)
    text = re.sub(r"\bt[- ]([12])\b", r"t\1", text)
    text = re.sub(r"t2w?\s*(\*|star)", " t2 star ", text)
    text = re.sub(r"(?<![a-z])c-(?![a-z0-9])|(?<= )-c\b", " pre ", text)
    # Not the end of a word such as "test1" or "post2".
    text = re.sub(r"(?<!pos)(?<!tes)(?<!scou)t([12])(?!\d(?!d))(wi?(?!o|ith)|_?weighted)?", r" t\1 ", text)
    # Exports drop punctuation, so words run together.
    text = re.sub(r"flair|spgr|bravo|mprage|post(?!er)|[23]d(?![a-eg-z])", r" \g<0> ", text.replace("+", " plus "))
    text = re.sub(r"\b(ax|axial|cor|sag|tra|se|fs)(c|pre)\b", r"\1 \2", text)
    text = re.sub(r"(ax|axial|cor|sag|tra|iso|se|fs)(gd|gado?|km|mdc)\b", r"\1 \2", text)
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
