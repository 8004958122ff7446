import pytest

from benchmarks.series_names import named_series, scores
from bidsapp.ingest.naming import name_study
from bidsapp.ingest.records import Acquisition


def kinds(*study):
    series = [one if isinstance(one, dict) else {"description": one} for one in study]
    return [verdict.kind for verdict in name_study([Acquisition(**one, number=at) for at, one in enumerate(series, 2)])]


def timed(description, repetition, echo, inversion=None, technique="SE", **more):
    timing = {"repetition_ms": repetition, "echo_ms": echo, "inversion_ms": inversion}
    return {"description": description, "technique": frozenset(technique.split())} | timing | more


DESCRIPTIONS = {
    "t1": "Ax T1 FLAIR|t1_mprage_sag_p2_iso|sT1W_FFE|T1 pre-gad|t1_tirm_tra_dark-fluid|AX T1 POST OP|T1 nativ|"
    "T1 sans gado|BRAIN W/WO SAG T1|T1 posterior fossa|sub-01_T1w|Ax T1 AIR Recon DL|AX T1 -C|T1 ohne KM|"
    "T1 SE FLOW COMP|AX T1 W|T1 FOV 24 cm",
    "t1c": "Ax T1 FLAIR +C|AxT1+C|t1_se_tra_KM|3D SPGR POST|T1W_SE GD|COR T1 C+|AX POST|T1 gado|t1_mpr_tra_mdc|T1POST",
    "t2": "Ax T2 PROPELLER|t2_tse_tra|T2W_TSE|AX FSE PD/T2|t2_spc_sag_iso|AX T2 POST",
    "flair": "Ax T2 FLAIR|t2_tirm_tra_dark-fluid|3D_Brain_VIEW_FLAIR_SHC|t2_spc_da-fl_sag|FLAIR +C|FLAIR_longTR",
    "adc": "ep2d_diff_3scan_trace_ADC|Apparent Diffusion Coefficient (mm2/s)|dADC",
    "dsc": "ep2d_perf_p2|Ax DSC Perfusion",
    "other": "Ax T2* GRE|T2_star|t2_fl2d_tra_hemo|T2W_FFE|3-Plane Loc|AAHead_Scout_MPR_cor|T1 POST SUB|"
    "COR REFORMAT T1|Ax DWI|eADC|SWAN|TOF_3D_multi-slab|T1 map|SAG T2 C-SPINE|ep2d_perf_RELCBV|DCE T1|pcasl perfusion",
    "unsure": "series 5||AXIAL|sT1W_3D_TFE",
}


@pytest.mark.parametrize(
    ("kind", "text"), [(kind, one) for kind, all in DESCRIPTIONS.items() for one in all.split("|")]
)
def test_descriptions_as_scanners_and_sites_write_them(kind, text):
    assert kinds(text) == [kind]


@pytest.mark.parametrize(
    ("series", "kind"),
    [
        (timed("", 500, 12), "t1"),
        (timed("", 2300, 3, 900, "GR IR"), "t1"),
        (timed("FLAIR", 2000, 9, 860, "SE IR"), "t1"),
        (timed("T2", 9000, 120, 2500, "SE IR"), "flair"),
        (timed("T2", 700, 20, None, "GR"), "other"),
        (timed("PD T2", 3000, 15), "other"),
        (timed("", 4000, 60, 160, "SE IR"), "other"),
        (timed("T1", 4000, 100), "unsure"),
        (timed("", 9000, 120), "unsure"),
        (timed("T1 +C", 500, 12, image_type=frozenset(["DERIVED", "SUB"])), "other"),
        (timed("T1 +C MPR cor", 500, 12, image_type=frozenset(["DERIVED"])), "other"),
        (timed("T1", 500, 12, images=3), "other"),
        (timed("T1", 500, 12, body_part="CSPINE"), "other"),
        (timed("T1", 500, 12, modality="CT"), "other"),
        (timed("Perfusion", 1500, 30, None, "EP", images=20), "other"),
    ],
)
def test_timing_and_type_outrank_a_loose_description(series, kind):
    assert kinds(series) == [kind]


def test_contrast_stays_once_it_is_in():
    assert kinds("Sag T1", "T2", "FLAIR post", "Ax T1", "Cor T1") == ["t1", "t2", "flair", "t1c", "t1c"]
    assert kinds("T1", "perfusion", "MPRAGE") == ["t1", "dsc", "t1c"]


def test_a_protocols_name_is_no_injection():
    assert kinds("contrast brain T2", "Sag T1", "T1 pre", "T1 post") == ["t2", "t1", "t1", "t1c"]


def test_an_agent_counts_only_if_some_series_lack_it():
    plain, tagged = {"description": "T1"}, {"description": "T1", "contrast_agent": True}
    assert kinds(plain, tagged) == ["t1", "t1c"]
    assert kinds(tagged, tagged) == ["unsure", "unsure"]
    assert kinds(tagged | {"description": "T1 pre"}, tagged | {"description": "T1 post"}) == ["t1", "t1c"]


def test_an_unmarked_repeat_and_a_navigation_scan_are_unsure():
    assert kinds("MPRAGE", "T2", "MPRAGE") == ["t1", "t2", "unsure"]
    assert kinds("STEALTH T1") == ["unsure"]


def test_real_descriptions_from_three_sites(data):
    table = named_series(data / "tables/series.tsv")
    for _, site in table.groupby("site"):
        assert scores(site)["anatomical_right_percent"] >= 95
        assert scores(site)["misnamed_percent"] <= 1.5
