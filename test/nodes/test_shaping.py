from itertools import pairwise

import numpy as np

from robobss_ros.nodes.shaping import Follower, Rechunker

RATE = 1000
MILLISECOND = 1_000_000


def test_rechunker_keeps_every_sample_and_its_stamp():
    audio = np.arange(1000, dtype=np.float32)[:, None]
    edges = [0, *np.sort(np.random.default_rng(0).integers(0, 1000, 40)), 1000]
    rechunker, blocks = Rechunker(RATE, 1), []
    for start, stop in pairwise(edges):
        blocks += rechunker.push(audio[start:stop], start * MILLISECOND, 64)
    blocks += rechunker.flush(64)
    assert [stamp for _, stamp in blocks] == [n * MILLISECOND for n in range(0, 1000, 64)]
    np.testing.assert_array_equal(
        np.vstack([b for b, _ in blocks]), np.pad(audio, ((0, 24), (0, 0)))
    )


def test_follower_plays_a_talker_who_is_chosen_late_from_the_start_and_can_fall_silent():
    audio = np.zeros((3000, 2), np.float32)
    audio[:1000, 0], audio[1500:, 1] = 1, 2
    follower, heard = Follower(RATE, 2), []
    for start in range(0, 3000, 10):
        stream = 0 if start < 1550 else 1 if start < 2600 else -1
        mono, stamp = follower.follow(audio[start : start + 10], start * MILLISECOND, stream, 0.1)
        assert stamp == len(heard) * MILLISECOND
        heard += mono[:, 0].tolist()
    assert heard[:2500] == [1] * 1000 + [0] * 500 + [2] * 1000
    assert heard[2508:] == [0] * 392
