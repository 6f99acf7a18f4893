"""The speaker model, on synthetic voices that it has not heard."""

import numpy as np
import pytest
import soxr

from robobss_ros.errors import InputError
from robobss_ros.evaluation.simulation.speech import RATE, VOICES, sentences
from robobss_ros.tracking.speaker_embedding import WEIGHTS, SpeakerEmbedding

MODEL = SpeakerEmbedding()
SENTENCE = sentences("john")[0].audio


def cosine(a, b):
    return a.total @ b.total / np.linalg.norm(a.total) / np.linalg.norm(b.total)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_the_ratio_favours_one_speaker_only_where_there_is_one(rate):
    voices = [
        MODEL.voice(soxr.resample(sentence.audio, RATE, rate), rate)
        for name in VOICES
        for sentence in sentences(name)[:4]
    ]
    ratios = np.array([[MODEL.compare(a, b) for a in voices] for b in voices])
    same = np.kron(np.eye(4), np.ones((4, 4))) == 1
    assert ratios[same].min() > 0
    assert np.mean(ratios[~same] < 0) > 0.85


def test_gain_silence_and_rate_leave_a_voice_as_it_is():
    voice = MODEL.voice(SENTENCE, RATE)
    for gain in 1e-20, 1e20:
        assert MODEL.voice(gain * SENTENCE, RATE).total == pytest.approx(voice.total, abs=1e-4)
    assert cosine(MODEL.voice(np.pad(SENTENCE, 2 * RATE), RATE), voice) > 0.98
    assert cosine(MODEL.voice(soxr.resample(SENTENCE, RATE, 48000), 48000), voice) > 0.999


def test_more_speech_says_more():
    short, long, other = (
        MODEL.voice(audio, RATE)
        for audio in (SENTENCE[:8000], SENTENCE, sentences("john")[1].audio)
    )
    assert MODEL.compare(short, other) < MODEL.compare(long, other)
    assert short.precision < long.precision < (long + other).precision


@pytest.mark.parametrize(
    "audio", [SENTENCE[:0], SENTENCE[:1000], 0 * SENTENCE, np.r_[SENTENCE, np.nan]]
)
def test_no_sound_says_nothing(audio):
    assert MODEL.compare(MODEL.voice(audio, RATE), MODEL.voice(SENTENCE, RATE)) == 0


def test_missing_or_damaged_weights_give_one_error(tmp_path):
    whole, path = WEIGHTS.read_bytes(), tmp_path / "weights.npz"
    assert len(whole) < 250_000
    flipped = whole[:9000] + bytes([whole[9000] ^ 1]) + whole[9001:]
    for content in None, b"", b"version https://git-lfs", whole[:100_000], flipped:
        if content is not None:
            path.write_bytes(content)
        with pytest.raises(InputError, match=r"missing or damaged\. Install"):
            SpeakerEmbedding(path)
