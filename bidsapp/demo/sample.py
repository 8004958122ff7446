"""The tutorial's input: one simulated patient's scans and clinical sheet, as a researcher might keep them."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np

from bidsapp.demo.cohort import VISITS, scanned
from bidsapp.errors import InputError
from bidsapp.files import write_file
from bidsapp.imaging.nifti import encode_image

SURGERY = date(2021, 3, 3)
SHEET = """\
Patient,Scan date,Time point,Dexamethasone (mg),Clinical status,Date of surgery,RT end,\
IDH status,Date of death,Last follow-up
sim1,2021-03-01,preop,4,stable,2021-03-03,2021-05-12,wild type,2022-06-01,
sim1,2021-03-05,postop,4,stable,,,,,
sim1,2021-06-09,followup,0,stable,,,,,
sim1,2021-09-29,followup,0,stable,,,,,
"""


def write_sample(root: Path) -> None:
    if taken := [path for path in (root / "scans", root / "sheet.csv") if path.exists()]:
        raise InputError(f"{taken[0]} exists already; give the sample a new folder")
    rng = np.random.default_rng(0)
    for day, _, tumors in VISITS["sub-01"]:
        for name, image in scanned(tumors, rng).items():
            write_file(root / "scans/sim1" / str(SURGERY + timedelta(day)) / f"{name}.nii.gz", encode_image(image))
    write_file(root / "sheet.csv", SHEET)
