"""The columns of the cohort tables, with their meanings."""

from bidsapp.derivatives.columns import BURDEN, DAY, LESIONS, PARTICIPANT, QUALITY, RESPONSE, SESSION

COUNTS = {"n": "Patients.", "events": "Patients with the event."}
LIMITS = {"ci_low": "The lower 95% limit.", "ci_high": "The upper 95% limit."}
NOTE = {"note": "Why a number is missing."}
ANALYSIS = {"analysis": "The end point, and what it is split by."}
TEST = {
    "chi2": "The log-rank statistic.",
    "df": "Its degrees of freedom.",
    "p": "Its p value, uncorrected.",
    **COUNTS,
    **NOTE,
}
SURVIVAL_TABLES = {
    "kaplan_meier": (
        "medians",
        {"group": "The group.", **COUNTS, "median": "The median time.", **LIMITS, **NOTE, **ANALYSIS},
    ),
    "logrank": ("logrank", TEST | ANALYSIS),
    "logrank_pairwise": ("pairwise", {"first": "One group.", "second": "The other.", **TEST, **ANALYSIS}),
    "cox": (
        "cox",
        {
            "term": "The variable.",
            "level": "Its category; n/a for a number.",
            "reference": "The category that this one is compared with.",
            "hr": "The hazard ratio; for a number, per unit.",
            **LIMITS,
            "p": "The Wald p value.",
            "coef": "The logarithm of hr.",
            "c_index": "Harrell's C-index of the whole model.",
            **COUNTS,
            **NOTE,
            **ANALYSIS,
        },
    ),
}
OUTCOME = {
    "best_response": "The best call up to progression; a response must hold for 4 weeks.",
    "best_unconfirmed": "The same without that condition.",
    "best_change_percent": "The best change from baseline up to progression.",
    "progression_session": "The first scan with PD, backdated.",
    "progression_day": "Its day.",
    "last_assessed_day": "The last scan with a call.",
    "pfs_days": "Progression or death; else the last scan with a call.",
    "pfs_event": "1 for progression or death, 0 if censored.",
    "ttp_days": "Progression; else the last scan with a call.",
    "ttp_event": "1 for progression, 0 if censored.",
}
GROUP_TABLES = {
    "burden": PARTICIPANT | BURDEN | {"status": "ok; brain_only without a post-contrast T1; failed; or rejected."},
    "lesions": PARTICIPANT | LESIONS,
    "response": PARTICIPANT | RESPONSE,
    "qc": PARTICIPANT | QUALITY | {"review": "The reader's mark.", "review_note": "The reader's note."},
    "excluded": {**PARTICIPANT, **SESSION, "analysis": "What it is left out of.", "reason": "Why."},
    "survival": {
        **PARTICIPANT,
        "day_zero": DAY["day_zero"],
        "os_days": "Death, or the last day known alive.",
        "os_event": "1 for death, 0 if censored.",
        **{name: f"By diameters: {meaning}" for name, meaning in OUTCOME.items()},
        **{f"volume_{name}": f"By volume: {meaning}" for name, meaning in OUTCOME.items()},
        **{name: RESPONSE[name] for name in ("residual_ml", "resection_extent", "resection_class")},
        **{
            f"worst_{name}": f"The worst {name} up to the landmark."
            for name in ("rano_2d", "rano_volume", "btrads", "reader_rano", "reader_btrads")
        },
    },
    "response_rates": {
        "measure": "The kind of call.",
        "best_response": OUTCOME["best_response"],
        "count": "Patients with it.",
        "n": "Patients with an assessed follow-up.",
        "rate_percent": "count over n.",
        **{f"{name}_percent": f"{meaning} Clopper-Pearson." for name, meaning in LIMITS.items()},
    },
    "concordance": {
        "measure": "The worst call of this kind up to the landmark, as a rank of risk.",
        **COUNTS,
        "c_index": "Harrell's C-index for survival from the landmark.",
        **LIMITS,
        "reader_c_index": "The reader's, on the same patients.",
        "difference": "c_index minus reader_c_index.",
        "difference_se": "Its standard error.",
        "p": "The paired test of the difference.",
        **NOTE,
    },
    "agreement": {
        "comparison": "What is compared.",
        "statistic": "The statistic.",
        "n": "Pairs.",
        "value": "Its value; n/a where it is undefined.",
        "low": "The lower 95% limit.",
        "high": "The upper 95% limit.",
    },
    "confusion": {
        "comparison": "What is compared.",
        "reference": "The reader's or the reference's call.",
        "automatic": "gliometry's call.",
        "count": "Sessions.",
    },
}
