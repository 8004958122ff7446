"""Rows of pictures that follow one place through a patient's visits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from nibabel.affines import apply_affine

from bidsapp.imaging.image import Grid, Image, points_mm
from bidsapp.labels import FLAIR, LABEL_COLORS, NECROSIS, SEQUENCE_TITLES
from bidsapp.report.panels import Panel, gray, make_panel, painted, plane_grid, view_grid
from bidsapp.report.visits import ShownLesion, ShownVisit
from bidsapp.response.change import NO_ENHANCEMENT_ML

LEVEL_MM = 6  # the slabs in which non-enhancing tumor is counted, to choose a slice
APART_MM = 15  # a second level nearer than this shows nothing new


@dataclass(frozen=True)
class Pictured:
    """A visit's images, each in the place of its own scan."""

    previews: Mapping[str, Image]  # by sequence; the first is the reference
    tumor: Image | None
    to_first: np.ndarray

    @property
    def reference(self) -> str:
        return next(iter(self.previews))


@dataclass(frozen=True)
class Strip:
    title: str
    panels: list[Panel]


def visit_strips(visits: Sequence[ShownVisit], pictured: Mapping[str, Pictured]) -> list[Strip]:
    """One for each lesion that could decide a call, and for the levels at which the FLAIR could."""
    visits = [visit for visit in visits if visit.session_id in pictured]
    if len(visits) < 2:
        return []
    first = pictured[visits[0].session_id]
    view = view_grid(first.previews[first.reference].moved(first.to_first))
    strips = [_lesion_strip(number, visits, pictured, view) for number in _deciding_lesions(visits)]
    counted = [pictured[visit.session_id] for visit in visits if not visit.absence]
    for title, level_mm in _flair_levels(counted, view).items():
        panels = [_panel(visit, pictured[visit.session_id], "flair", view, level_mm) for visit in visits]
        strips.append(Strip(title, panels))
    return strips


def _deciding_lesions(visits: Sequence[ShownVisit]) -> list[int]:
    """Each measurable one, and each scan's largest, which a call by volume may rest on."""
    found = set()
    for visit in (visit for visit in visits if not visit.absence):
        for rank, row in enumerate(lesion.row for lesion in visit.lesions):
            if row.measurable or (rank == 0 and row.volume_ml >= NO_ENHANCEMENT_ML):
                found.add(row.lesion_id)
    return sorted(found)


def _lesion_strip(number: int, visits: Sequence[ShownVisit], pictured: Mapping[str, Pictured], view: Grid) -> Strip:
    """Each visit is cut where the lesion was measured; one that lacks it, where it is next seen or was last."""
    sightings = {visit.session_id: one for visit in visits for one in visit.lesions if one.row.lesion_id == number}

    def center_mm(session_id: str) -> np.ndarray:
        return apply_affine(pictured[session_id].to_first, sightings[session_id].ends_mm[0].mean(axis=0))

    panels = []
    for index, visit in enumerate(visits):
        name, own = visit.session_id, pictured[visit.session_id]
        place_mm = center_mm(
            next((one.session_id for one in visits[index:] if one.session_id in sightings), [*sightings][-1])
        )
        panels.append(_panel(visit, own, own.reference, view, place_mm, sightings.get(name)))
    return Strip(f"Lesion {number}", panels)


def _flair_levels(visits: Sequence[Pictured], view: Grid) -> dict[str, np.ndarray]:
    """Where the non-enhancing tumor is widest, and where it grew most from one scan to the next."""
    to_view, profiles = np.linalg.inv(view.affine), []
    step = LEVEL_MM / view.spacing_mm[2]
    for visit in visits:
        if "flair" in visit.previews and visit.tumor:
            found = visit.tumor.with_data(np.isin(visit.tumor.data, (NECROSIS, FLAIR)))
            heights = apply_affine(to_view @ visit.to_first, points_mm(found))[:, 2]
            counts, _ = np.histogram(heights, np.arange(0, view.shape[2] + step, step))
            profiles.append(counts * found.grid.voxel_ml)
    if not np.any(profiles):
        return {}
    slabs = {"Non-enhancing tumor, where it is widest": np.max(profiles, axis=0).argmax()}
    growth = np.max([np.zeros_like(profiles[0]), *(after - before for before, after in pairwise(profiles))], axis=0)
    growth[np.abs(np.arange(len(growth)) - next(iter(slabs.values()))) * LEVEL_MM < APART_MM] = 0
    if growth.max() >= 1:  # mL
        slabs["Non-enhancing tumor, where else it grew most"] = growth.argmax()
    return {title: apply_affine(view.affine, [0, 0, (slab + 0.5) * step]) for title, slab in slabs.items()}


def _panel(
    visit: ShownVisit,
    pictured: Pictured,
    sequence: str,
    view: Grid,
    through_mm: np.ndarray,
    lesion: ShownLesion | None = None,
) -> Panel:
    """The reference stands in for a sequence that the visit lacks, and the caption says which it is."""
    sequence = sequence if sequence in pictured.previews else pictured.reference
    grid = plane_grid(view, "axial", through_mm)
    image, brain = (pictured.previews[name].moved(pictured.to_first) for name in (sequence, pictured.reference))
    overlay = painted(pictured.tumor.moved(pictured.to_first), grid, LABEL_COLORS, fill=0) if pictured.tumor else None
    lines_mm = list(apply_affine(pictured.to_first, lesion.ends_mm)) if lesion and not visit.absence else []
    detail = SEQUENCE_TITLES[sequence]
    if lesion and not visit.absence:
        detail = f"{lesion.size_mm} mm, {lesion.role}"
    if visit.burden and visit.burden.lesions_tracked is False:
        detail += "; not aligned"
    panel = make_panel(visit.caption, "axial", grid, gray(image, grid, brain), overlay, lines_mm)
    return panel | {"detail": detail, "left_out": bool(visit.absence)}
