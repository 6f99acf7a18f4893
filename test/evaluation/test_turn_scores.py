import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from robobss_ros.evaluation.pieces import Piece
from robobss_ros.evaluation.runs import Run
from robobss_ros.evaluation.turn_scores import judge

RATE = 16000


@pytest.fixture(scope="module")
def run(talk):
    return Run(RATE, talk.images[:, :, 0].T, talk.dry, talk.mixture[:, 0])


@pytest.fixture(scope="module")
def ideal(talk):
    """Each turn alone, under the right name, 4 degrees off."""
    spans = [slice(turn.span(RATE).start - 800, turn.span(RATE).stop + 800) for turn in talk.turns]
    return [
        Piece(span.start, talk.images[turn.talker, span, 0], "BA"[turn.talker], turn.azimuth - 364)
        for turn, span in zip(talk.turns, spans, strict=True)
    ]


def test_ideal_pieces_get_full_marks(run, talk, ideal):
    figures = judge(run, talk.turns, ideal).figures()
    assert figures.pop("stoi") > 0.9
    assert figures.pop("sdr_gain") > 3
    perfect = {"heard": 1, "calls_heard": 1, "phantoms": 0, "right_person": 1}
    assert figures == {"turns": 4, "azimuth_error": 4, **perfect}


def test_each_fault_shows_in_its_own_figure(run, talk, ideal):
    def changed(*pieces):
        figures = judge(run, talk.turns, pieces).figures()
        names = {"heard": 1, "calls_heard": 1, "phantoms": 0, "right_person": 1}
        return {name: figures[name] for name, best in names.items() if figures[name] != best}

    first, call, *rest = ideal
    one = pytest.approx(60 / 9, abs=1e-3)
    hiss = np.random.default_rng(0).standard_normal(len(first.audio))
    halves = (
        replace(first, audio=first.audio[:RATE]),
        replace(first, start=first.start + RATE, audio=first.audio[RATE:]),
    )
    assert changed(*halves, call, *rest) == {}
    assert changed(first, *rest) == {"heard": 0.75, "calls_heard": 0, "right_person": 0.75}
    assert changed(replace(first, person="C"), call, *rest) == {"right_person": 0.75}
    assert changed(*ideal, replace(first, person="C")) == {"phantoms": one}
    lost = {"heard": 0.75, "right_person": 0.75, "phantoms": one}
    assert changed(replace(first, audio=hiss), call, *rest) == lost
    assert changed(replace(first, audio=0 * hiss), call, *rest) == lost


def test_nothing_offered_is_the_worst_and_scenes_add_up(run, talk, ideal):
    nothing = judge(run, talk.turns, [])
    figures = nothing.figures()
    assert [figures[n] for n in ("heard", "sdr_gain", "stoi", "azimuth_error")] == [0, -10, 0, None]
    both = (nothing + judge(run, talk.turns, [*ideal, replace(ideal[0], person="C")])).figures()
    assert (both["turns"], both["heard"], both["right_person"]) == (8, 0.5, 0.5)
    assert both["phantoms"] == pytest.approx(60 / 18, abs=1e-3)


def test_evaluate_scores_streams_and_utterances_of_a_scene(robobss, talk_run, talk_folder):
    status, out, messages = robobss("evaluate", talk_run, "--scene", talk_folder)
    assert (status, messages) == (0, "")
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in out.splitlines()]
    assert rows[0] == ["", "streams", "utterances"]
    assert ["Heard", "100%", "100%"] in rows
    part = robobss(
        "evaluate", talk_run, "--scene", talk_folder, "--json", "--start", 3, "--end", 4.9
    )
    for figures in json.loads(part[1])["by_turn"].values():
        assert (figures["turns"], figures["calls_heard"]) == (1, 1)
        assert figures["azimuth_error"] < 1


def test_turns_are_found_in_a_reference_that_is_out_of_line(robobss, talk, talk_run, tmp_path):
    soundfile.write(tmp_path / "dry.wav", np.roll(talk.dry, -3000, axis=0), RATE)
    out = robobss("evaluate", talk_run, "--reference", tmp_path / "dry.wav", "--json")[1]
    scores = json.loads(out)
    assert scores["stream"] == [0, 1]
    figures = scores["by_turn"]["utterances"]
    assert (figures["turns"], figures["heard"], figures["sdr_gain"]) == (4, 1, None)


@pytest.mark.parametrize(
    "turn",
    [
        {"talker": 2, "start": 1, "end": 2},
        {"talker": 0, "start": 1000, "end": 2000},
        {"talker": 0, "start": "1,5", "end": 2},
        {"person": 0, "start": 1, "end": 2},
        [0, 1, 2],
    ],
)
def test_turns_that_do_not_fit_the_scene_are_refused(
    robobss, talk_run, talk_folder, tmp_path, turn
):
    shutil.copy(talk_folder / "dry.wav", tmp_path)
    (tmp_path / "scene.json").write_text(json.dumps({"turns": [turn]}))
    status, _, messages = robobss("evaluate", talk_run, "--scene", tmp_path)
    assert status == 1
    assert f"Mend {turn}" in messages


def test_a_list_of_utterances_names_only_its_own_files(robobss, talk_run, talk_folder, tmp_path):
    folder = shutil.copytree(talk_run, tmp_path / "run")
    for row in (f"{talk_folder / 'mix.wav'},1,2,1,0", "utterances/x.wav,soon,2,1,0", "x.wav"):
        (folder / "utterances.csv").write_text(f"file,start,end,person,azimuth\n{row}\n")
        assert "utterances.csv is not as" in robobss("evaluate", folder, "--scene", talk_folder)[2]


def test_whisper_counts_the_words_of_a_lost_turn(run, talk, ideal):
    pytest.importorskip("transformers", reason="needs the `words` extra")
    from robobss_ros.evaluation.words import Recogniser

    turns = [replace(talk.turns[0], text=""), *talk.turns[1:]]
    words = judge(run, turns, ideal[:-1], Recogniser("openai/whisper-tiny")).words
    assert words.words == 25
    assert 8 <= words.errors < 16
