"""A methods section that says what was done in this run, and nothing else."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bidsapp import __version__
from bidsapp.derivatives.marks import Marks, Review
from bidsapp.derivatives.measures import Measurements
from bidsapp.labels import Origin, Phase
from bidsapp.measure.rows import BurdenRow, Status
from bidsapp.report import references
from bidsapp.report.references import Reference
from bidsapp.response.assess import Assessment
from bidsapp.settings import RanoVersion

BUNDLED_MODEL = "gliometry-tumor"


@dataclass
class Methods:
    paragraphs: list[str] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)

    def cite(self, reference: Reference) -> str:
        if reference not in self.references:
            self.references.append(reference)
        return f"[{self.references.index(reference) + 1}]"

    def add(self, sentences: Iterator[str]) -> None:
        if text := " ".join(sentences):
            self.paragraphs.append(text)

    @property
    def markdown(self) -> str:
        listed = "\n".join(f"{number}. {one.text}" for number, one in enumerate(self.references, 1))
        return "\n\n".join(["# Methods", *self.paragraphs, "## References", listed]) + "\n"

    @property
    def bibtex(self) -> str:
        return "\n".join(reference.bibtex for reference in self.references)


def describe_methods(assessments: Sequence[Assessment], measured: Measurements | None, marks: Marks) -> Methods:
    """Of the images, if there were any, and of the response calls."""
    methods = Methods()
    if measured:
        methods.add(_imaging(methods, measured.burden, marks))
    else:
        methods.add(iter([f"Measurements that were made elsewhere were analyzed with gliometry {__version__}."]))
    methods.add(_response(methods, assessments))
    return methods


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _imaging(methods: Methods, burden: Sequence[BurdenRow], marks: Marks) -> Iterator[str]:
    reviews = [marks.of(row.participant_id, row.session_id).review for row in burden]
    used = [row for row, review in zip(burden, reviews) if row.status == Status.OK and review != Review.REJECTED]
    exams = counted(len(burden), "exam") if len(used) == len(burden) else f"{len(used)} of {len(burden)} exams"
    yield f"MRI was analyzed with gliometry {__version__}, which measured {exams}."
    if any(len((row.sequences or "").split()) > 1 for row in used):
        yield f"The sequences of each exam were rigidly registered with ANTs {methods.cite(references.ANTS)}."
    if len({row.participant_id for row in used}) < len(used):
        yield f"Lesions were followed by rigid registration of each patient's exams {methods.cite(references.ANTS)}."

    for model, count in Counter(row.model for row in used if row.mask_origin == Origin.MODEL).items():
        bundled = (model or "").split()[:1] == [BUNDLED_MODEL]
        source = f", a 3D U-Net trained on BraTS cases {methods.cite(references.BRATS)}" if bundled else ""
        name = f"the model {model}" if model else "a network"
        yield f"In {counted(count, 'exam')}, the tumor was segmented by {name}{source}."
    if any(row.postop_validated is False and row.phase != Phase.BEFORE for row in used):
        yield "The tumor model has not been validated on post-operative scans."
    for origin, how in ((Origin.SUPPLIED, "supplied"), (Origin.EDITED, "corrected")):
        if count := sum(row.mask_origin == origin for row in used):
            yield f"In {counted(count, 'exam')}, the investigators {how} the tumor mask."
    accepted = sum(marks.of(row.participant_id, row.session_id).review == Review.ACCEPTED for row in used)
    if (rejected := reviews.count(Review.REJECTED)) or accepted:
        yield f"On visual review, {counted(accepted, 'exam')} passed, and {rejected} did not and so did not count."
    if used:
        yield "Volumes were measured on the masks in each scan's own grid."
    if any(row.spd_mm2 is not None for row in used):
        yield (
            "In each enhancing lesion's axial slice of largest area, the longest diameter and the longest at 85 to 95 "
            f"degrees to it were found by exhaustive search, after AutoRANO {methods.cite(references.AUTORANO)}."
        )


def _response(methods: Methods, assessments: Sequence[Assessment]) -> Iterator[str]:
    rows, criteria = [row for one in assessments for row in one.rows], assessments[0].course.criteria
    scales = {"diameters": any(row.rano_2d for row in rows), "volume": any(row.rano_volume for row in rows)}
    if used := [f"by {name}" for name, given in scales.items() if given]:
        source = references.RANO_2 if criteria.version == RanoVersion.V2 else references.RANO_2010
        yield (
            f"Response was assessed {listed(used)} under gliometry's implementation of RANO {criteria.version} "
            f"{methods.cite(source)}."
        )
        if any(one.patient.rt_end_day is not None for one in assessments):
            yield (
                f"Progression within {criteria.confirmation_days:g} days after radiotherapy needed confirmation, and "
                "was then backdated."
            )
        called = [row.imaging_only for row in rows if row.imaging_only is not None]
        if any(called):
            yield (
                f"For {sum(called)} of {counted(len(called), 'follow-up visit')}, the call lacked the radiotherapy "
                "date, the clinical status, or the steroid dose at that visit or at baseline."
            )
    if any(row.btrads for row in rows):
        yield (
            f"BT-RADS scores {methods.cite(references.BTRADS)} were derived from the change in volumes "
            f"{methods.cite(references.AI_VTRA)}."
        )
    if any(row.resection_class for row in rows):
        yield f"Extent of resection was graded in the RANO resect classes {methods.cite(references.RANO_RESECT)}."
