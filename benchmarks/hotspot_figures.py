"""The figures of docs/hotspots.md.

python benchmarks/hotspot_figures.py perfusion DATA      # each OSIPI curve's error
python benchmarks/hotspot_figures.py kurtosis DATA       # known tensors, then the real crop
python benchmarks/hotspot_figures.py regions DATA OUT    # time per exam; OUT is a participant run on bids/preop
python benchmarks/hotspot_figures.py planted WORK        # a simulated feature table with an effect
python benchmarks/hotspot_figures.py shuffled            # the same with shuffled labels
"""

import csv
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from scipy.spatial.transform import Rotation

from bidsapp.cli.main import main as gliometry
from bidsapp.derivatives.finished import SegmentedExam
from bidsapp.derivatives.layout import ExamFiles
from bidsapp.derivatives.records import read_record
from bidsapp.imaging.nifti import read_scan
from bidsapp.labels import SEQUENCES
from bidsapp.studies.files import StudyFiles
from bidsapp.studies.hotspots import classifiers, kurtosis, perfusion
from bidsapp.studies.hotspots.exam import describe_exam
from bidsapp.studies.hotspots.features import STATISTICS
from bidsapp.studies.hotspots.tables import LABELS, REGIONS
from bidsapp.tables.write import write_table

MAPS = (*SEQUENCES, *kurtosis.MAPS, *reversed(perfusion.MAPS))  # cbv last


def osipi_errors(data):
    """For each curve: true CBV and CBF, and our errors in percent."""
    with (data / "advanced/dsc_osipi/dsc_data.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    found = []
    for row in rows:
        tissue, arterial = np.array([row["C_tis"].split()], float), np.array(row["C_aif"].split(), float)
        truth = np.array([row["cbv"], row["cbf"]], float)
        ours = np.r_[perfusion.blood_volume(tissue, arterial), perfusion.blood_flow(tissue, arterial, float(row["tr"]))]
        found.append([*truth, *(100 * (ours / truth - 1))])
    return np.array(found)


def known_tensors(bvalues, directions, count):
    """The signal of randomly turned two-compartment fibers under the kurtosis model, and their maps by brute force."""
    rng = np.random.default_rng(0)
    sphere = rng.normal(size=(200_000, 3))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    angles = np.linspace(0, np.pi, 360, endpoint=False)
    signals, truths = [], []
    for _ in range(count):
        axes, share = Rotation.random(random_state=rng).as_matrix(), rng.uniform(0.3, 0.6)
        inner, outer = np.array([1.0, 0.1, 0.1]) * 1e-3, np.array([2.2, 0.9, 0.7]) * 1e-3 * rng.uniform(0.8, 1)

        def along(units, axes=axes, share=share, inner=inner, outer=outer):
            first, second = ((units @ axes) ** 2 @ values for values in (inner, outer))
            diffusivity = share * first + (1 - share) * second
            return diffusivity, 3 * share * (1 - share) * (first - second) ** 2 / diffusivity.clip(min=1e-12) ** 2

        diffusivity, excess = along(directions)
        signals.append(1000 * np.exp(-bvalues * diffusivity + (bvalues * diffusivity) ** 2 * excess / 6))
        values = share * inner + (1 - share) * outer
        fa = np.sqrt(1.5 * ((values - values.mean()) ** 2).sum() / (values**2).sum())
        circle = np.outer(np.cos(angles), axes[:, 1]) + np.outer(np.sin(angles), axes[:, 2])
        means = [along(units)[1].mean() for units in (sphere, axes[:, :1].T, circle)]
        truths.append([fa, values.mean(), values[0], values[1:].mean(), *means])
    return np.array(signals), dict(zip(kurtosis.MAPS, np.transpose(truths)))


def dipy_crop(data):
    stem = data / "advanced/dwi_dipy/small_101D"
    signal = read_scan(stem.with_suffix(".nii.gz"), dimensions=4).image.data
    return signal.reshape(-1, signal.shape[3]), np.loadtxt(f"{stem}.bval"), np.loadtxt(f"{stem}.bvec").T


def simulated_cohort(patients, maps, effect_sd):
    """Two sessions a patient: (sessions, maps, regions, statistics), labels and patients.

    Half of each feature's variance belongs to the patient, so a split by session would leak. In progressive
    patients, the last map's mean, P10 and P90 in the hotspot are higher by `effect_sd`.
    """
    rng, shape = np.random.default_rng(0), (len(maps), len(REGIONS), len(STATISTICS))
    owners = np.repeat(np.arange(patients), 2)
    values = (rng.normal(size=(patients, *shape))[owners] + rng.normal(size=(len(owners), *shape))) / 2**0.5
    labels = owners % 2
    for statistic in ("mean", "p10", "p90"):
        values[:, -1, REGIONS.index("hotspot"), STATISTICS.index(statistic)] += effect_sd * labels
    return values, labels, owners


def write_simulated_tables(folder, patients, maps, effect_sd):
    """Every second responsive patient has no enhancement at the second session."""
    values, labels, owners = simulated_cohort(patients, maps, effect_sd)
    features, sessions = [], []
    for index, (label, owner) in enumerate(zip(labels, owners)):
        ids = {"participant_id": f"sub-{owner:02d}", "session_id": f"ses-{index % 2}"}
        sessions.append(ids | {"label": LABELS[label], "time_point": index % 2})
        for (one, region, statistic), value in np.ndenumerate(values[index]):
            absent = REGIONS[region] == "enhancing" and owner % 4 == 0 and index % 2
            row = {"map": maps[one], "region": REGIONS[region], "statistic": STATISTICS[statistic]}
            features.append(ids | row | {"value": None if absent else float(value)})
    paths = folder / "simulated_features.tsv", folder / "simulated_labels.tsv"
    for path, rows in zip(paths, (features, sessions)):
        write_table(path, rows, list(rows[0]))
    return paths


def shuffled_errors(patients, maps, shuffles, names):
    """Mean over classifiers, for each shuffle of the patients' labels: selecting inside the folds, and before them."""
    values, labels, owners = simulated_cohort(patients, maps, 2)
    table, errors = values[:, :, 2:].reshape(len(labels), -1), []
    for seed in range(shuffles):
        shuffled = np.random.default_rng(seed).permutation(labels[::2])[owners]
        leaky = table[:, classifiers.select_features(table, shuffled)]
        for columns in (table, leaky):
            scores = classifiers.leave_one_patient_out(columns, shuffled, owners, names)[0].values()
            rows = [classifiers.balanced_errors(shuffled, score > 0, 0 * owners, owners)[-1] for score in scores]
            errors.append(np.mean([row["ber"] for row in rows]))
    return np.reshape(errors, (-1, 2))


def show_perfusion(data):
    errors = osipi_errors(data)
    for row in errors:
        print("CBV {:.0f} CBF {:2.0f}: CBV {:+.1f}%, CBF {:+.1f}%".format(*row))
    print("median absolute error: CBV {:.1f}%, CBF {:.1f}%".format(*np.median(np.abs(errors[:, 2:]), axis=0)))


def show_kurtosis(data):
    signal, bvalues, directions = dipy_crop(data)
    simulated, truth = known_tensors(bvalues, directions, 50)
    known = kurtosis.kurtosis_maps(simulated, bvalues, directions)
    cpu = time.process_time()
    real = kurtosis.kurtosis_maps(signal, bvalues, directions)
    print(f"{len(signal)} real voxels in {time.process_time() - cpu:.2f} s of CPU")
    for name in truth:
        worst = np.abs(known[name] / truth[name] - 1).max()
        print(f"{name}: worst error on 50 known tensors {worst:.3%}; median of the crop {np.median(real[name]):.3g}")


def show_regions(data, out):
    """All that --hotspots does for an exam with four sequences, from reading its files to its pictures."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(out, Path(folder, "out"))
        for subject in sorted(path.name for path in copy.glob("sub-*") if path.is_dir()):
            files = ExamFiles(copy, subject, "ses-preop")
            exam = SegmentedExam(data / "bids/preop", files, read_record(files))
            wall, cpu = time.perf_counter(), time.process_time()
            text, _ = describe_exam(exam, StudyFiles(files, "hotspots"), [], None, None)
            print(f"{subject}: {time.perf_counter() - wall:.2f} s (CPU {time.process_time() - cpu:.2f}). {text[:90]}")


def show_planted(work):
    paths = write_simulated_tables(work, 28, MAPS, 2)
    with tempfile.TemporaryDirectory(dir=work) as folder:
        gliometry(["hotspots", "train", *map(str, paths), folder])
        print(*Path(folder, "selection.tsv").read_text().splitlines()[:5], sep="\n")


def show_shuffled():
    errors = shuffled_errors(28, MAPS, 8, classifiers.CLASSIFIERS)
    for title, column in zip(("selection inside each fold", "selection before the split"), errors.T):
        print(f"{title}: balanced error {column.mean():.3f}, SD {column.std(ddof=1):.3f} over {len(column)} shuffles")


if __name__ == "__main__":
    globals()[f"show_{sys.argv[1]}"](*map(Path, sys.argv[2:]))
