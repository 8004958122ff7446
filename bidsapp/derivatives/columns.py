"""The columns of each output table, with their meanings and units. The sidecars are written from these."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bidsapp import __version__
from bidsapp.derivatives.layout import FORMAT_VERSION, sidecar
from bidsapp.files import write_json
from bidsapp.tables.read import write_table

Columns = Mapping[str, str]
UNITS = {"ml": "mL", "mm": "mm", "mm2": "mm^2", "cm2": "cm^2", "percent": "%", "day": "day", "days": "day"}

PARTICIPANT = {"participant_id": "The subject."}
SESSION = {"session_id": "The session; n/a in a data set without sessions."}
DAY = {"day": "The day of the scan, from day zero.", "day_zero": "What day 0 is: first surgery, or first scan."}
BURDEN = {
    **SESSION,
    "day": DAY["day"],
    "status": "ok; brain_only without a post-contrast T1; or failed.",
    "brain_ml": "The brain mask.",
    "enhancing_ml": "Label 3.",
    "necrosis_ml": "Label 1.",
    "flair_ml": "Label 2.",
    "cavity_ml": "Label 4.",
    "nonenhancing_ml": "Labels 1 and 2.",
    "whole_ml": "Labels 1 to 3.",
    "spd_mm2": "The sum of the products of the diameters of this scan's five largest measurable lesions.",
    "reason": "Why a value in this row is n/a.",
    "day_zero": DAY["day_zero"],
    "sequences": "The sequences that were used.",
    "slice_mm": "The widest voxel spacing of the masks' grid.",
    "mask_origin": "Who drew the tumor mask: model, supplied or edited.",
    "model": "The tumor model's name and digest, if it drew the mask.",
    "postop_validated": "Whether that model was validated on real post-operative scans.",
    "phase": "Whether the mask was drawn as before or after the first surgery.",
    "lesions_tracked": "Whether the scan is aligned with the subject's others, so that lesions can be followed.",
    "masks_sha256": "A hash of the mask files that were measured.",
}
LESIONS = {
    **SESSION,
    "lesion_id": "The same for one lesion in all of a subject's sessions.",
    "volume_ml": "Its enhancing voxels.",
    "long_mm": "The longest diameter in its axial slice of largest area.",
    "short_mm": "The longest diameter that crosses that one at 85 to 95 degrees.",
    "measurable": "Both diameters reach 10 mm, or twice a slice spacing above 5 mm, and it is on two slices.",
    "product_mm2": "long_mm times short_mm.",
    "change": "Against earlier scans: first, same, new, merged or split.",
    "overlaps": "Earlier lesions in the same place, each as session:lesion_id.",
    "side": "left, right or midline; needs --output-spaces.",
    "lobe": "The lobe of the nearest cortex; needs --output-spaces.",
    "long_ends_mm": "The long diameter's two end points, x y z each, in the scan's RAS coordinates.",
    "short_ends_mm": "The same for the short diameter.",
}
RESPONSE = {
    **SESSION,
    "day": DAY["day"],
    "timepoint": "preop, postop or followup, if known.",
    "target_spd_mm2": "The sum of products of the target lesions followed from baseline.",
    "rano_2d": "The RANO call by diameters, as known on the day of the scan.",
    "rano_volume": "The RANO call by volume, as known on the day of the scan.",
    "btrads": "BT-RADS 1 to 4 by the AI-VTRA volume rules; a new measurable lesion gives 4.",
    "residual_ml": "Enhancing volume on the early post-operative scan.",
    "resection_class": "The RANO resect class.",
    "rano_2d_reason": "The grounds for rano_2d.",
    "rano_volume_reason": "The grounds for rano_volume.",
    "btrads_reason": "The grounds for the BT-RADS scores.",
    "resection_reason": "The grounds for resection_class.",
    "flags": "What makes a call in this row less sure.",
    "imaging_only": "Whether the radiotherapy date, steroid dose or clinical status was missing for the RANO calls.",
    "rano_2d_final": "rano_2d with hindsight: confirmed PD is backdated, and pseudoprogression is SD.",
    "rano_volume_final": "rano_volume with hindsight.",
    "assessed_spd_mm2": "The sum that rano_2d judges: the targets, new measurable lesions and progressing non-targets.",
    "baseline_session": "The baseline of the RANO calls.",
    "target_lesions": "The lesion_id of each target on this scan.",
    **{
        f"{measure}_from_{reference}_percent": f"The change in {name} from its {reference}; n/a from zero."
        for measure, name in (
            ("spd", "the sum of products"),
            ("enhancing", "enhancing volume"),
            ("nonenhancing", "non-enhancing volume"),
        )
        for reference in ("baseline", "nadir")
    },
    "spd_nadir_session": "The nadir for rano_2d.",
    "enhancing_nadir_session": "The nadir for rano_volume.",
    "btrads_enhancing": "BT-RADS 1 to 4 from enhancing volume alone.",
    "btrads_subscore": "BT-RADS with its letter, given the radiotherapy date and drugs.",
    "comparison_session": "The scan that BT-RADS compares with.",
    "resected_percent": "The share of the pre-operative enhancing volume that is gone.",
    "resection_extent": "maximal up to 1 mL of residual, else submaximal.",
    "criteria": "The RANO version.",
    "day_zero": DAY["day_zero"],
}
QUALITY_MEASURES = {
    "uncertainty": "The share of the tumor that the network expects to have wrong.",
    "registration": "Sharpness of the worst-aligned sequence: the share of mutual information lost in a 5 mm shift.",
    "motion_mm": "The largest mean motion that registration corrected.",
    "session_registration": "Sharpness of the alignment with the subject's first scan.",
    "coverage": "The share of the brain in the sequence that covers least.",
    "cut_cm2": "The area of brain that the field of view cuts through.",
    "brain_ml": BURDEN["brain_ml"],
    "similarity": "The highest correlation between two sequences in the brain.",
    "t1c_rim": "The brain's rim over its depth on the post-contrast T1; above 1 suggests T2 weighting.",
    "t2_fluid": "Fluid over the brain's median on the T2.",
    "flair_fluid": "Fluid over the brain's median on the FLAIR.",
    "vessel_contrast": "The 99.8th over the 80th percentile of the brain on the post-contrast T1.",
    "contrast_gain": "vessel_contrast over the same ratio on the pre-contrast T1.",
}
QUALITY = {
    **SESSION,
    "status": BURDEN["status"],
    "doubt": "The worst check: 0 is typical, 1 or more deserves a look, and over 2 points to wrong input.",
    "warnings": "The checks at 1 or more, in words.",
    "notes": "Choices made in reading the exam.",
    **QUALITY_MEASURES,
}
SUBJECT_TABLES = {"burden": BURDEN, "lesions": LESIONS, "response": RESPONSE, "qc": QUALITY}


def write_described(path: Path, rows: Iterable[Mapping[str, Any]], columns: Columns) -> None:
    """A TSV file and its JSON sidecar. A column's unit is the last word of its name."""
    described: dict[str, Any] = {
        name: {"Description": meaning} | ({"Units": unit} if (unit := UNITS.get(name.split("_")[-1])) else {})
        for name, meaning in columns.items()
    }
    write_table(path, rows, list(columns))
    write_json(
        sidecar(path),
        described | {"GeneratedBy": {"Description": f"gliometry {__version__}", "FormatVersion": FORMAT_VERSION}},
    )
