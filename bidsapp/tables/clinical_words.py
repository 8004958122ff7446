"""The words that the cells of a clinical table may hold."""

import re
from functools import lru_cache

from bidsapp.response.records import ClinicalStatus, Pathology, Procedure, Rano, Timepoint
from bidsapp.tables.cells import Row
from bidsapp.tables.words import NO, YES, Vocabulary, words_of

TIMEPOINTS = Vocabulary(
    {
        Timepoint.PREOP: "preop,preoperative,presurgery,presurgical,before surgery",
        Timepoint.POSTOP: "postop,postoperative,early postop,early postoperative,postsurgery,postsurgical",
        Timepoint.FOLLOWUP: "followup,fu",
        None: "baseline",  # says nothing of surgery; the rules find the baseline themselves
    },
    filler="scan mri",
)
STATUSES = Vocabulary(
    {
        ClinicalStatus.BETTER: "better,improved,improving,improvement",
        ClinicalStatus.STABLE: "stable,unchanged,no change,same",
        ClinicalStatus.WORSE: "worse,worsened,worsening,decline,declined,declining,deteriorated,deteriorating,"
        "deterioration",
    },
    filler="clinical clinically",
)
RANO_CALLS = Vocabulary(
    {
        Rano.BASELINE: "baseline",
        Rano.CR: "CR,complete response",
        Rano.PR: "PR,partial response",
        Rano.MR: "MR,minor response",
        Rano.SD: "SD,stable disease,stable",
        Rano.PRELIMINARY_PD: "preliminary PD,preliminary progression",
        Rano.PD: "PD,progressive disease,progression,confirmed PD",
        None: "NE,not evaluable,preop,postop",
    }
)
BTRADS_SCORES = Vocabulary({0: "0", 1: "1,1a,1b", 2: "2", 3: "3,3a,3b,3c", 4: "4"}, filler="bt rads btrads")
RESECTION_CLASSES = Vocabulary(
    {
        "1": "1,supramaximal",
        "1 or 2A": "1 or 2A,1/2A",
        "2": "2,maximal",
        "2A": "2A,complete",
        "2B": "2B,near total",
        "3": "3,submaximal",
        "3A": "3A,subtotal",
        "3B": "3B,partial",
        "4": "4,biopsy",
    },
    filler="rano resect resection class ce",
)
EVENTS = Vocabulary(
    {
        True: "1,yes,y,true,dead,died,death,deceased,dead of disease,1 deceased,event",
        False: "0,no,n,false,none,alive,living,0 living,censored,lost to follow-up",
    }
)
DRUGS = Vocabulary({True: f"{YES},bevacizumab,avastin,bev", False: NO})
SEXES = Vocabulary({"female": "female,f,woman,w", "male": "male,m,man", "other": "other,o,x,diverse,intersex"})
PATHOLOGY = Vocabulary(
    {
        # Viable tumor beside treatment effect is tumor.
        Pathology.TUMOR: "tumor,tumour,recurrence,progression,mixed,tumor and treatment effect,glioma,glioblastoma,"
        "gbm,gliosarcoma,astrocytoma,oligodendroglioma",
        Pathology.TREATMENT_EFFECT: "treatment effect,treatment effects,treatment-related changes,radiation effect,"
        "radiation necrosis,radionecrosis,pseudoprogression,no tumor,no tumour",
    },
    filler="viable recurrent residual true only",
)
PROCEDURES = Vocabulary(
    {
        Procedure.BIOPSY: "biopsy,bx",
        Procedure.RESECTION: "resection,resected,craniotomy,debulking,lobectomy,gtr,ntr,str,gross total,near total,"
        "subtotal,partial,total resection,gross total resection,near total resection,subtotal resection,"
        "partial resection,complete resection,incomplete resection,maximal resection,supramaximal resection,"
        "supratotal resection,craniotomy and resection",
        None: "none,no surgery",
    },
    filler="stereotactic stereotaxic frameless navigated robotic endoscopic open needle core diagnostic awake safe "
    "surgical tumor tumour brain only",
)
IDH_MUTANT = Vocabulary(
    {
        True: "mutant,mutated,mutation,mut,mt,idhm,idhmut,idh1mut,idhmutant,positive,pos,+,detected,mutation detected,"
        f"mutation present,mutation positive,mutated NOS,mutant NOS,{YES}",
        False: "wild type,wt,wild,idhwt,idh1wt,idhwildtype,negative,neg,-,not mutated,non-mutated,unmutated,not mutant,"
        f"non-mutant,no mutation,not detected,no mutation detected,mutation not detected,mutation negative,{NO}",
        None: "NOS,indeterminate,equivocal,inconclusive,neg sequencing required",
    },
    filler="idh idh1 idh2 status by ihc",
)
IDH_VARIANT = re.compile(r"\b(p\.)?(r132[a-z]?|r172[a-z]?|arg132[a-z]{3}|arg172[a-z]{3})\b", re.IGNORECASE)
IDH_GENES = re.compile(r"idh[\s-]*[12]([/&][12])?", re.IGNORECASE)
CAPPED_AGE = re.compile(r"(?:>=?|\u2265)?\s*(89|90)\s*(?:\+|or older)?")
AGE_IN_YEARS = re.compile(r"(\d{1,3})\s*(y|yo|yr|yrs|years)", re.IGNORECASE)
MAX_AGE = 120


def read_idh_mutant(row: Row, column: str) -> bool | None:
    """The name of a variant says mutant only if nothing else is said: "R132H not detected" is wild type."""
    if (cell := row.text(column)) is None:
        return None
    rest, variants = IDH_VARIANT.subn(" ", IDH_GENES.sub("idh ", cell))
    if variants and set(words_of(rest)) <= {"idh"} and "?" not in rest:
        return True
    if not IDH_MUTANT.knows(rest):
        raise row.error(column, f"but must be one of: {IDH_MUTANT.examples}")
    return IDH_MUTANT.meaning(rest)


def read_age(row: Row, column: str) -> float | None:
    """BIDS caps ages at `89+`, which counts as 89."""
    if (cell := row.text(column)) and (match := CAPPED_AGE.fullmatch(cell) or AGE_IN_YEARS.fullmatch(cell)):
        return float(match[1])
    age = row.number(column, minimum=0)
    if age is not None and age > MAX_AGE:
        raise row.error(column, "which is no age in years; leave the cell empty if it is unknown")
    return age


@lru_cache(1024)
def read_timepoint(text: str) -> tuple[Timepoint | None, bool] | None:
    """The time point that a label or a cell names, and whether it is numbered, as `postop2` is. None for other text."""
    word, digits = re.subn(r"^\d+|[\s_-]*\d+$", "", text.strip())
    return (TIMEPOINTS.meaning(word), bool(digits)) if TIMEPOINTS.knows(word) else None
