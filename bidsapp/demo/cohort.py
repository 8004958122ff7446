"""Three simulated patients: one recurs after a resection, one responds, and one develops a second lesion."""

from pathlib import Path

import numpy as np

from bidsapp.dataset.raw import write_clinical, write_description, write_exam
from bidsapp.demo.phantom import Tumor, random_motion, simulate_exam
from bidsapp.errors import InputError
from bidsapp.files import read_json
from bidsapp.imaging.image import Image

NAME = "Simulated glioma cohort (no real patients)"
FRONTAL, PARIETAL, OTHER_SIDE = (-26, 20, 24), (27, -44, 27), (-27, 9, 27)
BED = Tumor(FRONTAL, cavity_mm=15, edema_mm=19)
PARTICIPANTS = [
    {
        "participant_id": "sub-01",
        "age": 61,
        "sex": "F",
        "surgery_day": 0,
        "rt_end_day": 70,
        "os_days": 455,
        "os_event": 1,
    },
    {"participant_id": "sub-02", "age": 48, "sex": "M", "rt_end_day": -28, "os_days": 690, "os_event": 0},
    {"participant_id": "sub-03", "age": 70, "sex": "M", "rt_end_day": -30, "os_days": 260, "os_event": 1},
]
VISITS = {
    "sub-01": [
        (-2, "preop", [Tumor(FRONTAL, 17, 27)]),
        (2, "postop", [BED]),
        (98, "followup", [BED]),
        (210, "followup", [BED, Tumor((-28, 0, 26), 12, 22)]),
    ],
    "sub-02": [
        (0, "followup", [Tumor(PARIETAL, 19, 29)]),
        (63, "followup", [Tumor(PARIETAL, 11, 21)]),
        (126, "followup", [Tumor(PARIETAL, 10, 19)]),
    ],
    "sub-03": [
        (0, "followup", [Tumor(PARIETAL, 13, 22)]),
        (91, "followup", [Tumor(PARIETAL, 13, 22), Tumor(OTHER_SIDE, 9, 16)]),
    ],
}


def write_cohort(root: Path) -> None:
    description = root / "dataset_description.json"
    if (
        root.exists()
        and any(root.glob("[!.]*"))
        and not (description.exists() and read_json(description).get("Name") == NAME)
    ):
        raise InputError(f"{root} already holds other data; give the demo a new folder")
    rng = np.random.default_rng(0)
    write_description(root, NAME)
    write_clinical(root, None, PARTICIPANTS)
    for subject, visits in VISITS.items():
        rows = []
        for number, (day, timepoint, tumors) in enumerate(visits, 1):
            session = f"ses-{number:02d}"
            rows.append(
                {
                    "session_id": session,
                    "day": day,
                    "timepoint": timepoint,
                    "steroid_mg": 0,
                    "clinical_status": "stable",
                }
            )
            write_exam(root, subject, session, scanned(tumors, rng))
        write_clinical(root, subject, rows)


def scanned(tumors: list[Tumor], rng: np.random.Generator) -> dict[str, Image]:
    """An exam's sequences. The head lies differently in each exam, and moves a little within one."""
    phantom = simulate_exam(tumors, rng)
    center_mm = phantom.brain.grid.center_mm
    pose = random_motion(center_mm, rng, 6, 5)
    return {name: image.moved(random_motion(center_mm, rng, 2, 1.5) @ pose) for name, image in phantom.images.items()}
