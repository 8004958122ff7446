"""Inputs for speed.py."""

import numpy as np

from bidsapp.columns import columns_of
from bidsapp.dataset.raw import write_description
from bidsapp.demo.phantom import Tumor, random_motion, rescanned, simulate_exam
from bidsapp.derivatives.layout import SubjectFiles
from bidsapp.derivatives.masks import mask_hashes
from bidsapp.files import fingerprint
from bidsapp.imaging.nifti import read_image
from bidsapp.measure.rows import BurdenRow, LesionRow, QualityRow
from bidsapp.tables.write import format_cell, write_table


def four_sequences(data):
    """A 1 mm exam with skull whose sequences are 6 mm and 4 degrees out of line.

    The real head has only a post-contrast T1 and a T2, so its T1 and FLAIR are simulated from those.
    """
    rng = np.random.default_rng(0)
    if data is None:
        images = simulate_exam([Tumor((25, -40, 25), 18, 28)], rng, spacing_mm=1).images
    else:
        t1c, t2 = (read_image(next(data.glob(f"bids/head/sub-*/anat/*{name}.nii.gz"))) for name in ("T1w", "T2w"))
        fold = np.percentile(t2.data, 93)
        flair = t2.with_data((fold - np.abs(t2.data - fold)).clip(min=0))
        t1 = t1c.with_data(t1c.data.clip(max=np.percentile(t1c.data, 97)))
        images = {"t1c": t1c, "t2": t2, "t1": rescanned(t1, rng), "flair": rescanned(flair, rng)}
    center_mm = images["t1c"].grid.center_mm
    moved = {
        name: image if name == "t1c" else image.moved(random_motion(center_mm, rng, 6, 4))
        for name, image in images.items()
    }
    return {name: image.with_data(image.data.astype(np.int16)) for name, image in moved.items()}


def simulated_patients(count):
    """Each patient's participants.tsv row and visits; 17 visits for every 3 patients."""
    rng = np.random.default_rng(0)
    for number in range(count):
        growth, volume, visits = rng.normal(0.1, 0.4), rng.lognormal(3, 0.5), []
        for index in range(6 if number % 3 else 5):
            volume *= (1, rng.uniform(0, 0.3))[index] if index < 2 else np.exp(growth + rng.normal(0, 0.15))
            visits.append(
                {
                    "session_id": f"ses-{index}",
                    "day": (-2, 2)[index] if index < 2 else 40 * index + int(rng.integers(10)),
                    "timepoint": ("preop", "postop", "followup")[min(index, 2)],
                    "enhancing_ml": round(volume, 3),
                    "nonenhancing_ml": round(3 * volume + 2, 3),
                    "reader_rano": "PD" if growth + rng.normal(0, 0.2) > 0.25 else "SD",
                    "reader_btrads": str(int(np.clip(2.5 + 3 * growth + rng.normal(), 1, 4))),
                }
            )
        facts = {"participant_id": f"sub-{number}", "age": int(rng.normal(60, 10)), "sex": "FM"[number % 2]}
        survival = {"os_days": 210 + int(rng.exponential(400 * np.exp(-growth))), "os_event": int(rng.random() < 0.75)}
        yield facts | {"surgery_day": 0, "rt_end_day": 60} | survival, visits


def visits_table(path, count):
    patients = list(simulated_patients(count))
    for target, rows in (
        (path, [facts | visit for facts, visits in patients for visit in visits]),
        (path.with_suffix(".patients.tsv"), [facts for facts, _ in patients]),
    ):
        write_table(target, rows, list(rows[0]))
    return path


def measurement_cohort(bids, out, count):
    """Participant outputs without images. Random bytes stand in for the masks, which are only hashed."""

    def write(path, rows, columns):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            "\n".join(["\t".join(columns), *("\t".join(format_cell(row.get(c)) for c in columns) for row in rows)])
        )

    write_description(bids, "simulated measurements")
    patients, rng = list(simulated_patients(count)), np.random.default_rng(0)
    write(bids / "participants.tsv", [facts for facts, _ in patients], list(patients[0][0]))
    for facts, visits in patients:
        subject = facts["participant_id"]
        files, rows = SubjectFiles(out, subject), []
        write(
            bids / subject / f"{subject}_sessions.tsv", visits, [name for name in visits[0] if not name.endswith("_ml")]
        )
        for index, visit in enumerate(visits):
            exam = files.exam(visit["session_id"])
            (bids / subject / visit["session_id"]).mkdir()
            exam.mask("tumor").parent.mkdir(parents=True)
            exam.mask("tumor").write_bytes(rng.bytes(60_000))
            diameter = round(12.4 * visit["enhancing_ml"] ** (1 / 3), 2)
            lesion = {"lesion_id": 1, "volume_ml": visit["enhancing_ml"], "long_mm": diameter, "short_mm": diameter}
            lesion |= {"measurable": diameter >= 10, "overlaps": " ".join(f"ses-{i}:1" for i in range(index)) or "none"}
            status = {"status": "ok", "doubt": rng.random(), "masks_sha256": fingerprint(mask_hashes(exam))}
            rows.append(visit | lesion | status | {"spd_mm2": diameter**2 * (diameter >= 10)})
        for name, record_type in (("burden", BurdenRow), ("lesions", LesionRow), ("qc", QualityRow)):
            write(files.table(name), rows, [column.name for column in columns_of(record_type)][1:])
    return sum(len(visits) for _, visits in patients)
