import numpy as np
import pytest

from robobss_ros.io.catch_up import CatchUp
from robobss_ros.io.sample_clock import SampleClock
from robobss_ros.io.timeline import StampTimeline

RATE, BLOCK, STEP = 16000, 256, 16_000_000
EPOCH = 1_700_000_000 * 10**9


def place_all(stamps):
    """The timeline, and each block's placement. The new stamps must give the same downstream."""
    blocks, downstream = CatchUp(RATE), StampTimeline(RATE)
    placed = [each for stamp in stamps for _, each in blocks.push(int(stamp), BLOCK, None)]
    placed += [each for _, each in blocks.flush()]
    placements = [each.placement for each in placed]
    assert [downstream.place(each.stamp, BLOCK) for each in placed] == placements
    return blocks.timeline, placements


def sent(stalls, speed, jitter, count=1000, seed=0):
    """When a publisher sends each block, if it stalls and then runs at `speed` times real time."""
    times = np.arange(count) * STEP + np.random.default_rng(seed).uniform(0, jitter * 1e9, count)
    for block in range(count):
        free = times[block - 1] + STEP / speed if block else 0
        times[block] = max(times[block], free) + stalls.get(block, 0) * 1e9
    return EPOCH + times.astype(int)


@pytest.mark.parametrize("jitter", [0, 0.002])
@pytest.mark.parametrize("speed", [1.3, 4, 100, np.inf])
@pytest.mark.parametrize(
    "stalls",
    [{100: 0.06}, {100: 0.16}, {100: 1.25}, {0: 1}, {5: 0.3}, {100: 0.1, 101: 0.5, 110: 0.5}],
)
def test_a_publisher_that_stalls_and_catches_up_loses_nothing(stalls, speed, jitter):
    timeline, _ = place_all(sent(stalls, speed, jitter))
    assert (timeline.position, timeline.events) == (1000 * BLOCK, {})
    assert timeline.expected - EPOCH == pytest.approx(1000 * STEP, abs=1e7)


def test_a_loss_shows_in_its_place_beside_a_stall():
    stamps = np.delete(sent({100: 0.4}, 100, 0.002), np.s_[300:310])
    _, placements = place_all(stamps)
    assert {n: each.lost for n, each in enumerate(placements) if each.lost} == {300: 10 * BLOCK}


def test_only_a_block_after_a_gap_waits_and_exact_stamps_decide_at_the_next():
    blocks = CatchUp(RATE)
    released = [len(blocks.push(EPOCH + n * STEP, BLOCK, n)) for n in (0, 1, 5, 6, 7)]
    assert released == [1, 1, 0, 2, 1]


def test_each_lost_block_keeps_its_place():
    kept = np.flatnonzero(np.random.default_rng(0).random(1000) > 0.05)
    kept = np.r_[0, kept[kept > 1], 1125]  # one is lost at once, and the last follows a 2 s stall
    timeline, _ = place_all(EPOCH + kept * STEP)
    assert timeline.position == 1126 * BLOCK
    assert timeline.events["lost blocks"] == 1126 - len(kept)
    assert timeline.stamp(18.0) == EPOCH + 18 * 10**9
    assert timeline.seconds(EPOCH + 17_500_000_000) == 17.5


@pytest.mark.parametrize("jitter", [0.001, 0.008, 0.03])
@pytest.mark.parametrize("seed", range(3))
def test_jitter_and_drift_are_not_losses(jitter, seed):
    late = np.random.default_rng(seed).uniform(0, jitter * 1e9, 5000).astype(int)
    timeline, _ = place_all(EPOCH + np.arange(5000) * (STEP + 3000) + late)
    assert not timeline.events
    assert timeline.stamp(79.0) - EPOCH == pytest.approx(79.0148e9, abs=1e9 * jitter + 1e6)


def test_a_long_gap_shows_through_jitter():
    blocks = np.r_[:200, 230:400]
    late = np.random.default_rng(0).uniform(0, 4e6, len(blocks)).astype(int)
    timeline, _ = place_all(EPOCH + blocks * STEP + late)
    assert (timeline.position, timeline.events["gaps"]) == (400 * BLOCK, 1)


@pytest.mark.parametrize("jump", [-5 * 10**9, 10**17])
def test_a_jump_of_the_clock_adds_no_audio(jump):
    timeline, placements = place_all(EPOCH + np.arange(100) * STEP + (np.arange(100) >= 50) * jump)
    assert [index for index, each in enumerate(placements) if each.restarted] == [50]
    assert timeline.position == 100 * BLOCK
    assert (timeline.stamp(0.4), timeline.stamp(1.0)) == (EPOCH + 4 * 10**8, EPOCH + jump + 10**9)


@pytest.mark.parametrize("stamp", [0, EPOCH])
def test_a_stamp_that_never_changes_counts_as_none(stamp):
    timeline, _ = place_all([stamp] * 100)
    assert (timeline.position, timeline.events) == (100 * BLOCK, {})


@pytest.mark.parametrize("drift", [-300e-6, 0, 300e-6])
def test_the_sample_clock_follows_drift_and_ignores_late_reads(drift):
    clock, blocks = SampleClock(RATE), 8000
    true = np.arange(blocks) * STEP * (1 + drift)
    late = np.random.default_rng(0).exponential(3e6, blocks)
    late[4000:4100] += np.linspace(1.6e9, 0, 100)  # a stall, after which the backlog comes at once
    stamps = np.array([clock.stamp(BLOCK, EPOCH + int(t)) - EPOCH for t in true + STEP + late])
    assert np.abs(stamps - true)[3000:].max() < 1e6
    assert np.abs(np.diff(stamps) - STEP).max() < 1e9 / RATE
    assert clock.drift == pytest.approx(drift, abs=20e-6)


def test_the_sample_clock_follows_a_step_of_the_system_clock():
    clock = SampleClock(RATE)
    true = EPOCH + np.arange(400) * STEP - (np.arange(400) >= 100) * 3600 * 10**9
    stamps = [clock.stamp(BLOCK, int(time) + STEP) for time in true]
    assert np.abs(stamps - true)[250:].max() < 1e6
