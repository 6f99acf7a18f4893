import numpy as np
import pytest
import scipy.signal
import soxr

from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.evaluation.bss_eval import Projections
from robobss_ros.evaluation.simulation import rooms
from robobss_ros.evaluation.simulation.hose import simulate_hose
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.microphones.calibration import Calibration
from robobss_ros.microphones.equaliser import Correction
from robobss_ros.microphones.geometry import Array
from robobss_ros.microphones.inspection import Inspection
from robobss_ros.pipeline import Output, Pipeline
from robobss_ros.settings import Settings

RATE = 16000
SQUARE = Array(rooms.ring(4, 0.032))
TALKERS = [Talker("john", 40), Talker("cori", 150)]


@pytest.fixture(scope="module")
def scene():
    return simulate(TALKERS, 8, microphones=SQUARE.positions)


@pytest.fixture(scope="module")
def mix(scene):
    return scene.mixture.astype(np.float32)


def scaled(audio, *decibels):
    return audio * np.float32(10 ** (np.array(decibels) / 20))


def calibrate(audio, array=SQUARE, block=RATE):
    """The corrected audio, the times of the revisions, and the calibration."""
    audio = np.asarray(audio, np.float32)
    calibration, pieces, times = Calibration(RATE, audio.shape[1], array), [], []
    for start in range(0, len(audio), block):
        for piece, revised in calibration.push(audio[start : start + block]):
            pieces.append(piece)
            times += [sum(map(len, pieces)) / RATE] * revised
    return np.concatenate(pieces), times, calibration


def mismatch(audio, clean):
    """The most dB by which a microphone is off the others' mean, in any octave."""
    frequencies, spectra = scipy.signal.welch(np.stack([audio, clean]), RATE, axis=1)
    octaves = np.add.reduceat(spectra, np.searchsorted(frequencies, 125 * 2 ** np.arange(6)), 1)
    errors = 10 * np.log10(octaves[0] / octaves[1])
    return np.abs(errors - errors.mean(axis=1, keepdims=True)).max()


def test_the_equaliser_has_the_response_that_it_states():
    correction = Correction(np.array([[3.0, -6, 5, 4], [0, 0, 0, 0]]), np.array([-1.0, 1]))
    impulse = np.full((4096, 2), 1e-20, np.float32)
    impulse[0] = 1
    found = np.fft.rfft(correction.applied(impulse, RATE).T)
    stated = correction.response(np.fft.rfftfreq(4096, 1 / RATE), RATE)
    np.testing.assert_allclose(found, stated, atol=1e-3)
    np.testing.assert_allclose(stated[0, [0, -1]], -(10 ** (np.array([6, 3]) / 20)), atol=1e-3)


def test_matched_microphones_are_left_exactly_as_they_are(mix):
    audio, times, _ = calibrate(mix)
    assert not times
    assert np.array_equal(audio, mix)


@pytest.mark.parametrize("gains", [(3, -3, 1, -1), (0, -10, 0, 0), (0, 0, -30, 0), (20, 0, 0, 0)])
def test_gains_are_matched_at_once_and_then_stand_still(mix, gains):
    given = scaled(mix, *gains)
    audio, times, _ = calibrate(given)
    assert times[0] < 0.15
    assert times[-1] < 0.6
    assert mismatch(audio[RATE:], mix[RATE:]) < 0.7
    assert np.array_equal(calibrate(given, block=333)[0], audio)
    np.testing.assert_allclose(calibrate(given / 1000)[0] * 1000, audio, atol=1e-5)


def test_a_muffled_microphone_is_brightened(mix):
    given = mix.copy()
    given[:, 1] = scipy.signal.lfilter(*scipy.signal.butter(1, 1500, fs=RATE), mix[:, 1]) * 0.7
    given[:, 1] += 0.3 * mix[:, 1]
    late = slice(5 * RATE, None)
    assert mismatch(given[late], mix[late]) > 5
    assert mismatch(calibrate(given)[0][late], mix[late]) < 2


def test_a_gain_that_drops_later_is_followed(mix):
    clean = np.tile(mix, (3, 1))
    given = np.r_[clean[: 12 * RATE], scaled(clean[12 * RATE :], 0, 0, -12, 0)]
    audio, times, _ = calibrate(given)
    assert 12 < times[0] <= times[-1] < 18
    assert mismatch(audio[18 * RATE :], clean[18 * RATE :]) < 1


@pytest.mark.parametrize("array", [SQUARE, None])
@pytest.mark.parametrize("signs", [[-1, 1, 1, 1], [1, 1, -1, -1]])
def test_inverted_microphones_are_turned_back(mix, array, signs):
    audio, times, _ = calibrate(mix * np.float32(signs), array)
    assert len(times) == 1
    np.testing.assert_allclose(audio[RATE:], mix[RATE:], atol=1e-6)


def test_talkers_outrank_a_motor_beside_one_microphone(mix):
    response = rooms.Room().responses(SQUARE.positions, [np.array([0.07, 0, -0.02])])[0]
    motor = rooms.heard(np.random.default_rng(0).normal(size=10 * RATE), response)[: 10 * RATE]
    assert motor[:, 0].std() > 2 * motor[:, 2].std()
    given = mix.std() * rooms.at_level(motor, -15) + np.pad(mix, ((2 * RATE, 0), (0, 0)))
    _, times, calibration = calibrate(given)
    assert times[-1] < 3.5
    assert np.abs(calibration.sensitivity.gains).max() < 1


def test_a_hose_keeps_its_levels_but_a_weak_microphone_is_turned_up():
    hose = simulate_hose(TALKERS[0], 3, snr=0).mixture
    assert not calibrate(hose, None)[1]
    gains = calibrate(scaled(hose, 0, 0, 0, -20, 0, 0, 0, 0), None)[2].sensitivity.gains
    assert gains == pytest.approx([0, 0, 0, 20, 0, 0, 0, 0], abs=3)


def test_two_channels_on_another_clock_are_named_and_left_out(mix):
    given = np.tile(mix, (2, 1))
    given[:, 2:] = soxr.resample(given[:, 2:], RATE, RATE * (1 + 20e-6))[: len(given)]
    audio, _, calibration = calibrate(given)
    assert calibration.faults == {2: "on another clock", 3: "on another clock"}
    assert audio[15 * RATE :].any(axis=0).tolist() == [True, True, False, False]
    assert calibration.clocks.rate == pytest.approx(20e-6, rel=0.3)
    report = Inspection([np.array_split(given, 125)], RATE, [0, 1, 2, 3], SQUARE).table()
    assert "The clock of microphones 2, 3 is about" in report


@pytest.mark.parametrize("yaw_rate", [0.05, 0.1, 0.3])
def test_a_slow_turn_is_not_taken_for_a_clock(mix, yaw_rate):
    frequencies, times, spectra = scipy.signal.stft(np.tile(mix[:, 0], 3), RATE, nperseg=512)
    steering = SQUARE.steering(np.c_[yaw_rate * times + 0.3, 0 * times], frequencies)
    turning = scipy.signal.istft(steering.transpose(1, 2, 0) * spectra)[1].T
    assert not calibrate(turning)[1]


def run(audio, batch=False, **settings):
    pipeline = Pipeline(Settings().updated(settings), RATE, audio.shape[1], batch)
    return Output.join([pipeline.push(audio), pipeline.flush()]), pipeline


@pytest.mark.parametrize("faulty", [[1.41, 0.71, 1.12, 0.89], [1, 0.32, 1, 1], [1, -1, 1, 1]])
def test_separation_loses_under_a_decibel_to_unlike_microphones(scene, faulty):
    def score(audio):
        settings = {"microphones": SQUARE.positions.ravel(), "directions": "40,150"}
        streams = run(audio, **settings)[0].audio
        settled = slice(RATE // 2, None)  # they speak from the first sample, before any correction
        return Projections.of(scene.dry[settled], streams[settled]).sdr().diagonal().mean()

    assert score(scene.mixture * faulty) > score(scene.mixture) - 1


@pytest.mark.parametrize("batch", [False, True])
def test_speech_is_found_with_a_weak_first_microphone_and_no_array(mix, batch):
    clean, weak = (
        run(audio[: 4 * RATE], batch)[0].talkers.active.any(axis=1)
        for audio in (mix, scaled(mix, -15, 0, 0, 0))
    )
    assert clean.mean() > 0.5
    assert (clean == weak).mean() > 0.9


def test_a_blocked_microphone_is_left_out_and_not_turned_up_with_its_noise(mix):
    own = np.random.default_rng(0).normal(0, 0.03 * mix.std(), mix.shape)
    given = scaled(mix, 0, -30, 0, 0) + own
    audio, _, calibration = calibrate(given)
    assert calibration.faults == {1: "faint"}
    assert not audio[3 * RATE :, 1].any()
    assert mismatch(audio[3 * RATE :, [0, 2, 3]], given[3 * RATE :, [0, 2, 3]]) < 1


def test_a_noise_model_is_given_in_the_calibration_of_the_live_audio(mix, tmp_path):
    noise = 0.01 * rooms.background(SQUARE.positions, RATE, np.random.default_rng(0))
    wrong = np.float32([1, -0.3, 1, 1])
    NoiseModel(RATE, ("idle",), (noise.astype(np.float32) * wrong,)).save(tmp_path / "model.npz")
    settings = {"microphones": SQUARE.positions.ravel(), "noise_model": tmp_path / "model.npz"}
    _, pipeline = run(mix[:RATE] * wrong, method="delay_sum", directions="40", **settings)
    for reload in (False, True):
        pipeline.update(pipeline.settings, reload_model=reload)
        (excerpt,) = pipeline.setup.noise_model.excerpts
        assert np.sum((excerpt - noise) ** 2) < 0.01 * np.sum(noise**2)
