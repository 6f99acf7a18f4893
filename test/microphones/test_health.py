import numpy as np
import pytest
import soundfile
import soxr

from robobss_ros.evaluation.simulation import rooms
from robobss_ros.evaluation.simulation.hose import simulate_hose
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.microphones.geometry import Array
from robobss_ros.microphones.health import Health
from robobss_ros.microphones.inspection import Inspection

RATE = 16000
RING = Array(rooms.ring())
TALKERS = [Talker("john", 40), Talker("cori", 150)]


@pytest.fixture(scope="module")
def mix():
    return simulate(TALKERS, 6).mixture.astype(np.float32)


def watch(audio, rate=RATE, array=None, block=4000):
    audio = np.ascontiguousarray(audio, np.float32)
    health = Health(rate, audio.shape[1], array)
    changes = [
        each for n in range(0, len(audio), block) for each in health.push(audio[n : n + block])
    ]
    return health, [(start / rate, np.flatnonzero(~mask).tolist()) for start, mask in changes]


def hiss(mix, level):
    return np.random.default_rng(0).normal(0, level * mix.std(), len(mix))


FAULTS = {
    "zero": ("dead", 0.011, lambda mix: 0 * mix[:, 0]),
    "stuck": ("dead", 0.011, lambda mix: 0 * mix[:, 0] + 0.005),
    "unplugged": ("dead", 0.8, lambda mix: hiss(mix, 0.003)),
    "copy": ("duplicate", 0.3, lambda mix: mix[:, 4]),
    "inverted copy": ("duplicate", 0.3, lambda mix: -0.7 * mix[:, 4]),
    "added hiss": ("hissing", 0.8, lambda mix: mix[:, 0] + hiss(mix, 2)),
    "only hiss": ("hissing", 0.8, lambda mix: hiss(mix, 1)),
    "clipping": ("clipped", 0.5, lambda mix: np.clip(mix[:, 0], -0.004, 0.004)),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_left_out_and_taken_back(mix, name):
    kind, patience, signal = FAULTS[name]
    audio = mix.copy()
    audio[RATE : 3 * RATE, 0] = signal(mix)[RATE : 3 * RATE]
    health, changes = watch(audio, array=RING)
    (left, out), (back, none) = changes
    assert (out, none, health.faults) == ([0, 4] if kind == "duplicate" else [0], [], {})
    assert 1 < left < 1 + patience
    assert 3 < back < 5.5
    assert health.events[f"{kind} channels"] == len(out)
    assert watch(audio[: 5 * RATE // 2], array=RING)[0].faults[0].startswith(kind)
    assert watch(audio * 2.0**-7, array=RING, block=333)[1] == changes


def test_with_few_microphones_the_real_one_of_two_copies_is_kept(mix):
    audio = mix[:RATE, [0, 1, 2, 3, 4]]
    audio[:, 0] = audio[:, 3]
    assert watch(audio, array=Array(RING.positions[:5]))[0].faults == {0: "duplicate of 3"}
    assert watch(audio)[0].faults == {3: "duplicate of 0"}


def test_hiss_is_found_at_48_khz(mix):
    audio = soxr.resample(mix[: 2 * RATE], RATE, 48000)
    audio[:, 5] += np.random.default_rng(0).normal(0, 3 * mix.std(), len(audio))
    assert watch(audio, 48000)[0].faults == {5: "hissing"}


def test_an_offset_and_clipping_everywhere_are_reported_but_cost_no_microphone(mix):
    health, changes = watch(mix + np.eye(8)[2] * 0.1)
    assert (health.faults, changes) == ({2: "DC offset"}, [])
    health, changes = watch(np.clip(100 * mix[: 2 * RATE], -1, 1))
    assert (health.events["clipped channels"], changes) == (8, [])


SOUND = {
    "unequal gains": lambda mix: mix * 10 ** (np.array([0, 15, -15, 5, -25, 0, 20, -5]) / 20),
    "digital silence": lambda mix: mix * (np.arange(len(mix)) // 7001 % 2)[:, None],
    "a few bits": lambda mix: np.rint(mix * 40) / 32768,
    "two microphones": lambda mix: mix[:, :2] * [1, 0.1],
    "tiny array": lambda _: (
        simulate(TALKERS, 3, microphones=rooms.ring(4, 0.004), background_level=-50).mixture
    ),
    "hose": lambda _: simulate_hose(TALKERS[0], 3, snr=-5).mixture * np.geomspace(1, 0.05, 8),
    "independent noise": lambda mix: np.random.default_rng(0).normal(
        0, np.geomspace(0.1, 0.001, 8), mix.shape
    ),
    "a tone": lambda mix: (
        0.3 * np.sin(np.pi / 8 * (np.arange(len(mix))[:, None] + np.arange(8) / 2))
    ),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_microphones_are_never_flagged(mix, name):
    health, changes = watch(SOUND[name](mix))
    assert (health.events, changes) == ({}, [])


def inspect(audio, array, channels):
    blocks = np.array_split(audio, len(audio) // 2048)
    return str(Inspection([blocks], RATE, channels, array))


def test_swapped_channels_are_found_and_the_map_that_is_offered_fits(mix):
    assert "order fits" in inspect(mix, RING, list(range(8)))
    swapped = mix[:, [0, 1, 5, 3, 4, 2, 6, 7]]
    assert inspect(swapped, RING, list(range(8))).endswith("channel_map=0,1,5,3,4,2,6,7")
    noise = np.random.default_rng(0).normal(0, 0.1, (RATE, 8)).astype(np.float32)
    assert "not checked" in inspect(noise, RING, list(range(8)))


def test_check_names_what_calibration_finds(mix):
    report = inspect(mix * np.float32([1, 0.3, 1, -1, 1, 1, 2, 1]), None, list(range(8)))
    assert "inverted" in report.splitlines()[4]
    report = inspect(
        mix[:, ::2] * np.float32([1, 0.3, -1, 2]), Array(RING.positions[::2]), [0, 1, 2, 3]
    )
    assert "order fits" in report
    states = [line.split(maxsplit=5)[-1] for line in report.splitlines()[1:5]]
    assert (states[0], states[2]) == ("ok", "inverted")
    assert (states[1][-9:], float(states[1][:-9])) == ("dB weaker", pytest.approx(10.5, abs=1))
    assert (states[3][-9:], float(states[3][:-9])) == ("dB louder", pytest.approx(6, abs=1))


def test_hiss_is_not_forgiven_while_speech_hides_it(mix):
    audio = mix.copy()
    audio[: RATE // 2] *= 0.01
    audio[:, 3] += hiss(mix, 0.1)
    assert [out for _, out in watch(audio)[1]] == [[3]]


def test_a_real_respeaker_is_sound_and_in_order(shared):
    from robobss_ros.microphones.presets import PRESETS

    audio = soundfile.read(shared / "files" / "respeaker_two_talkers.wav", dtype="float32")[0]
    report = inspect(audio, PRESETS["respeaker_usb"], [1, 2, 3, 4])
    assert "No fault" in report
    assert "order fits" in report
    assert "does not fit" in inspect(audio, PRESETS["respeaker_usb"], [2, 1, 3, 4])
