"""The time to plan an import, on simulated DICOM studies.

python -m benchmarks.import_speed DICOM_STUDY WORK_DIR --studies 100 1000

Each is a copy of one real study's headers under new ids. To spare the disk, the copies end with the image's geometry.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path

import pydicom

RUN = Path(__file__).parents[1] / "run.py"
MARK = "777777777"  # stands in the template's ids, where each copy puts its own number


def template_files(folder: Path) -> list[bytes]:
    contents = []
    for path in sorted(path for path in folder.rglob("*") if path.is_file() and pydicom.misc.is_dicom(path)):
        header = pydicom.dcmread(path, stop_before_pixels=True)
        del header[0x00290000:]
        header.PatientID, header.StudyDate = f"P{MARK}", "20200101"
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
            header[keyword].value = f"2.25.1{MARK}{header[keyword].value.replace('.', '')[-20:]}"
        stream = pydicom.filebase.DicomBytesIO()
        header.save_as(stream)
        contents.append(stream.getvalue())
    return contents


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("template", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--studies", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--nprocs", default="1")
    arguments = parser.parse_args()
    contents, written = template_files(arguments.template), 0
    for count in sorted(arguments.studies):
        for study in range(written, count):
            (folder := arguments.work / "source" / str(study)).mkdir(parents=True)
            for index, content in enumerate(contents):
                (folder / str(index)).write_bytes(content.replace(MARK.encode(), b"%09d" % study))
        written, start, before = count, time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        places = [arguments.work / "source", arguments.work / f"bids{count}"]
        command = [sys.executable, RUN, "import", *places, "--dry-run", "--nprocs", arguments.nprocs]
        summary = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[0]
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(
            f"{count} studies, {count * len(contents)} files: {time.perf_counter() - start:.1f} s, {cpu_s:.1f} CPU s, "
            f"{after.ru_maxrss / 1024:.0f} MB. {summary}"
        )


if __name__ == "__main__":
    main()
