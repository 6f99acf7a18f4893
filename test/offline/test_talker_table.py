import io
from dataclasses import replace

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.offline.tables import TalkerTable
from robobss_ros.pipeline.output import Talkers


def test_azimuths_are_written_from_0_to_under_360_and_left_empty_where_unknown():
    directions = np.radians([[[-0.02, 5], [-90, 0], [np.nan, np.nan]]])
    tracks, file = np.array([[1, 2, 0]]), io.StringIO()
    cues = replace(Cues.blank(np.zeros(1), 2), directions=directions, tracks=tracks)
    TalkerTable(file).add(Talkers.of(cues, tracks == 1))
    rows = file.getvalue().splitlines()[1:]
    assert rows == ["0.000,0,0.0,5.0,1,1", "0.000,1,270.0,0.0,2,0", "0.000,2,,,0,0"]
