"""Time every command from process start to exit, beside the leanest peer stack.

    python benchmarks/speed.py [--data DIR] [--device cuda] [PART ...]

Parts: exam, review, dicom, large, cohort, startup, tables, dry_run, group. Without --data (the test data folder), exams
are simulated.
"""

import argparse
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from speed_inputs import four_sequences, measurement_cohort, visits_table

from bidsapp.dataset.raw import write_clinical, write_description, write_exam
from bidsapp.demo.phantom import Tumor, random_motion, simulate_exam
from bidsapp.imaging.nifti import read_image
from bidsapp.imaging.resample import resample
from bidsapp.labels import REGIONS
from bidsapp.measure.overlap import dice

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "tests"))  # for the browser, and the writer of simulated DICOM


def timed(*words, program=(sys.executable, "-m", "bidsapp")):
    """Seconds; the resident GB of the process and all its workers, every 0.1 s; and its output."""
    start = time.perf_counter()
    process = psutil.Popen([*program, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    memory, ended = [0.0], threading.Event()

    def watch():
        while not ended.wait(0.1):
            try:
                memory.append(sum(each.memory_info().rss for each in [process, *process.children(True)]) / 1e9)
            except psutil.Error:
                continue

    threading.Thread(target=watch, daemon=True).start()
    output = process.communicate()[0]
    seconds = time.perf_counter() - start
    ended.set()
    if process.returncode:
        sys.exit(output)
    return seconds, memory, output


def show(name, result, more=""):
    print(f"{name:<52}{result[0]:7.2f} s {max(result[1]):5.2f} GB  {more}", flush=True)
    return result[0]


def data_set(root, exams):
    write_description(root, "benchmark")
    for (subject, session), images in exams:
        write_exam(root, subject, session, images)
    return root


def exam(work, options):
    bids = data_set(work / "bids", [(("sub-01", "n/a"), four_sequences(options.data))])
    runs = [timed(bids, work / f"out{run}", "participant", *options.flags) for run in range(5)]
    seconds = [run[0] for run in runs]
    ours = show(
        "one exam with skull, median of 5",
        (statistics.median(seconds), [max(run[1]) for run in runs]),
        f"from {min(seconds):.2f} to {max(seconds):.2f} s",
    )
    show("the same again, with nothing to do", timed(bids, work / "out0", "participant", *options.flags))
    show("its group level", timed(bids, work / "out0", "group"))
    if options.device != "cpu":
        timed(bids, work / "cpu", "participant", "--device", "cpu")
        ours_mask, cpu_mask = (
            read_image(next((work / name).rglob("*tumor_dseg.nii.gz"))).data for name in ("out0", "cpu")
        )
        print(
            "Dice against the CPU's mask:",
            {name: dice(np.isin(ours_mask, labels), np.isin(cpu_mask, labels)) for name, labels in REGIONS.items()},
        )
    peer = timed(bids / "sub-01/anat", program=(sys.executable, HERE / "speed_peer.py"))
    show(
        "peer stack: 3 ANTs registrations, 8 HD-GLIO passes",
        peer,
        f"{peer[0] / ours:.1f} times ours; {peer[2].splitlines()[-1]}",
    )


def review(work, options):
    from speed_pages import time_review

    exam = data_set(work / "bids", [(("sub-01", "n/a"), four_sequences(options.data))])
    for number, bids in enumerate([exam, *([options.data / "bids/followup"] if options.data else [])]):
        timed(bids, work / f"out{number}", "participant", *options.flags)
        time_review(bids, work / f"out{number}")


def dicom(work, options):
    from simulated_dicom import PROTOCOLS, study_tags, write_series

    for name, image in four_sequences(options.data).items():
        write_series(work / "source" / name, image, study_tags("1", "20200101") | PROTOCOLS[name])
    show("import of one exam as DICOM", timed("import", work / "source", work / "bids"))
    timed(work / "bids", work / "out", "participant", *options.flags)
    words = ("export", work / "bids", work / "out", work / "source/t1c", work / "seg", "--participant-label", "001")
    show("export of its mask", timed(*words))


def large(work, options):
    images = four_sequences(options.data)
    fine = {name: resample(image, image.grid.respaced(0.5)) for name, image in images.items()}
    fine = {name: image.with_data(image.data.astype(np.int16)) for name, image in fine.items()}
    bids = data_set(work / "fine", [(("sub-01", "n/a"), fine)])
    show(
        f"four sequences at 0.5 mm, {fine['t1c'].data.shape}", timed(bids, work / "out", "participant", *options.flags)
    )

    rng = np.random.default_rng(0)

    def visit(number):
        made = simulate_exam([Tumor((25, -40, 25), 10 + number / 2, 20 + number / 2)], rng)
        pose = random_motion(made.brain.grid.center_mm, rng, 8, 6)
        return ("sub-01", f"ses-{number}"), {name: image.moved(pose) for name, image in made.images.items()}

    bids = data_set(work / "long", map(visit, range(20)))
    write_clinical(bids, "sub-01", [{"session_id": f"ses-{number}", "day": 60 * number} for number in range(20)])
    result = timed(bids, work / "out20", "participant", *options.flags)
    show(
        "a simulated patient with 20 sessions",
        result,
        f"report {(work / 'out20/sub-01.html').stat().st_size / 1e6:.1f} MB",
    )
    show("the same again, with nothing to do", timed(bids, work / "out20", "participant", *options.flags))


def linked_subjects(bids, count):
    for number in range(2, count + 1):
        (bids / f"sub-{number:02d}/anat").mkdir(parents=True)
        for path in (bids / "sub-01/anat").iterdir():
            os.link(path, bids / f"sub-{number:02d}/anat" / path.name.replace("sub-01", f"sub-{number:02d}"))
    write_clinical(bids, None, [{"participant_id": f"sub-{number:02d}", "age": 60} for number in range(1, count + 1)])


def cohort(work, options):
    bids = data_set(work / "bids", [(("sub-01", "n/a"), four_sequences(options.data))])
    linked_subjects(bids, 50)
    result = timed(bids, work / "out", "participant", *options.flags)
    fifths = " ".join(f"{part.max():.2f}" for part in np.array_split(result[1], 5))
    show("50 exams", result, f"{result[0] / 50:.2f} s an exam; peak GB in each fifth: {fifths}")
    show("the same again, with nothing to do", timed(bids, work / "out", "participant", *options.flags))


def startup(work, options):
    show("--help", min(timed("--help") for _ in range(3)))
    bids = data_set(
        work / "bids", [(("sub-01", "n/a"), {"t1c": simulate_exam([], np.random.default_rng(0)).images["t1c"]})]
    )
    words = (bids, work / "out", "participant", "--participant-label", "01", *options.flags)
    timed(*words)
    show("starting one subject of 1", timed(*words))
    linked_subjects(bids, 1000)
    show("starting one subject of 1,000", timed(*words))
    show("submit --dry-run, 1,000 subjects", timed("submit", bids, work / "out", "--dry-run"))
    show("demo", timed("demo", work / "demo"))


def tables(work, options):
    for patients in (60, 6000):
        path = visits_table(work / f"visits{patients}.tsv", patients)
        show(f"respond, {patients} patients", timed("respond", path, work / "out.tsv"))
        cohort = ["--cohort", work / "cohort", "--by", "sex"]
        show(f"respond --cohort --by, {patients} patients", timed("respond", path, work / "out.tsv", *cohort))
        columns = ["--time", "os_days", "--event", "os_event", "--by", "sex", "--adjust", "age"]
        show(
            f"survival, {patients} patients",
            timed("survival", path.with_suffix(".patients.tsv"), work / "survival", *columns),
        )


def dry_run(work, options):
    sessions = measurement_cohort(work / "bids", work / "tables", 600)
    made = simulate_exam([], np.random.default_rng(0))
    first = data_set(work / "first", [(("sub-0", "ses-0"), made.images)]) / "sub-0/ses-0/anat"
    for folder in (work / "bids").glob("sub-*/ses-*"):
        (folder / "anat").mkdir()
        for path in first.iterdir():
            os.link(path, folder / "anat" / path.name.replace("sub-0_ses-0", f"{folder.parent.name}_{folder.name}"))
    show(f"participant --dry-run, {sessions} sessions", timed(work / "bids", work / "out", "participant", "--dry-run"))


def group(work, options):
    from speed_pages import time_page

    for subjects in (600, 6000):
        sessions = measurement_cohort(work / "bids", work / "out", subjects)
        show(f"group level, {subjects} subjects, {sessions} sessions", timed(work / "bids", work / "out", "group"))
        time_page(work / "out/group.html", "its page opens")
        for name in ("bids", "out"):
            shutil.rmtree(work / name)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (exam, review, dicom, large, cohort, startup, tables, dry_run, group)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    options.flags = ["--device", options.device]
    print(f"{len(os.sched_getaffinity(0))} CPUs, {platform.machine()}, device {options.device}")
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), options)
