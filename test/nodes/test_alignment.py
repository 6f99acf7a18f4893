import numpy as np

from robobss_ros.io.pcm import AudioFormat, Block
from robobss_ros.nodes.alignment import Alignment, TopicBuffer

FORMAT = AudioFormat(8000, 1)


def filled(*spans, track=None):
    """A track whose samples are their own indices."""
    track = track or TopicBuffer(8000, 1)
    for start, stop in spans:
        track.add(Block(np.arange(start, stop, dtype=np.float32)[:, None], FORMAT, start * 125_000))
    return track


def test_tracks_line_up_by_stamp_and_losses_are_silent():
    stream, reference = filled((300, 500), (600, 700), (700, 900)), filled((0, 450), (450, 800))
    heard, truth = Alignment([stream], [reference]).take()
    assert truth[:, 0].tolist() == list(range(300, 800))
    assert heard[:, 0].tolist() == [*range(300, 500), *[0] * 100, *range(600, 800)]


def test_a_topic_that_stops_holds_the_others_back_for_three_seconds_only():
    alignment = Alignment([filled((8000, 48000))], [filled((8000, 9000))])
    assert len(alignment.take()[0]) == 16000
    assert len(alignment.take(everything=True)[0]) == 24000


def test_reading_goes_on_after_the_clock_jumps_either_way():
    stream = filled((800_000, 801_000))
    alignment = Alignment([stream], [])
    alignment.take()
    for start in (5000, 8_000_000):
        filled((start, start + 100), track=stream)
        assert alignment.take()[0][:, 0].tolist() == list(range(start, start + 100))
