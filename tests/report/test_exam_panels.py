import numpy as np

from bidsapp.imaging.image import Image
from bidsapp.labels import ENHANCING, FLAIR
from bidsapp.report.exam_panels import tumor_focus_mm


def test_the_pictures_pass_through_enhancement_at_the_edge_of_wide_edema():
    labels = np.zeros((60, 60, 20), np.uint8)
    labels[5:55, 5:55, 5:15] = FLAIR
    assert labels[tuple(tumor_focus_mm(Image(labels, np.eye(4))).astype(int))] == FLAIR
    labels[46:53, 6:13, 9] = ENHANCING
    assert tumor_focus_mm(Image(labels, np.eye(4))).tolist() == [49, 9, 9]
