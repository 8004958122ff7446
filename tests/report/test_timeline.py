import pytest

from bidsapp.dataset.visits import read_visits
from bidsapp.report.timeline import Point, thresholds
from bidsapp.response.assess import assess
from bidsapp.response.change import VOLUME
from bidsapp.settings import Criteria


def test_a_repeat_scans_threshold_is_drawn_from_the_preliminary_scan():
    days, volumes_ml = (70, 120, 170, 260), (10, 15, 25, 30)
    lines = {1: ["participant_id", "session_id", "day", "enhancing_ml", "surgery_day", "rt_end_day"]}
    for number, (day, volume_ml) in enumerate(zip(days, volumes_ml), 2):
        lines[number] = ["a", str(number), str(day), str(volume_ml), "0", "60"]
    rows = assess(read_visits(lines, ())[0].patient, Criteria()).rows
    assert [row.rano_volume for row in rows] == ["baseline", "preliminary PD", "PD", "PD"]
    points = [Point(row, ml, row.rano_volume, "", row.enhancing_nadir_session) for row, ml in zip(rows, volumes_ml)]
    assert [value for call, _, value in thresholds(points, VOLUME) if call == "PD"] == pytest.approx([14, 21, 14])
