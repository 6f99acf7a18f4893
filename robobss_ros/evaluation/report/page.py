"""Put runs of one recording side by side on a page."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import jinja2
import numpy as np

from robobss_ros import __version__
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.ego_noise.motion_file import read_motion
from robobss_ros.errors import InputError
from robobss_ros.evaluation.metrics import Scores
from robobss_ros.evaluation.pieces import Piece, read_pieces
from robobss_ros.evaluation.report import curves, scoreboard
from robobss_ros.evaluation.report.lanes import (
    Lane,
    Line,
    Span,
    chart,
    playable,
    players,
    strip,
    ticks,
)
from robobss_ros.evaluation.run_record import RunRecord, read_record, read_talkers
from robobss_ros.evaluation.runs import Run, Truth, load_run, stream_files
from robobss_ros.evaluation.turn_scores import Figures, Tally, judge_offers
from robobss_ros.io.recordings import open_recording
from robobss_ros.io.result_folder import UTTERANCES
from robobss_ros.settings import Settings

MAX_RUNS = curves.COLOURS
MAX_SOUND_SECONDS = 3600  # over all players; the page is then about 150 MB
Rows = list[list[str]]


@dataclass(frozen=True)
class Spoken:
    """An utterance on the page: its `span`, and a `remark` on whose turn it truly holds."""

    span: Span
    azimuth: str
    remark: str
    sound: str


@dataclass(frozen=True)
class Column:
    """One run on the page. `persons` is None if it was not asked for utterances."""

    label: str
    record: RunRecord
    run: Run
    scores: Scores
    figures: dict[str, Figures]
    lanes: list[Lane]
    persons: dict[str, list[Spoken]] | None


def render(
    runs: Sequence[tuple[str, Path]], truth: Truth, motion: str | None = None, ordered: bool = False
) -> tuple[str, list[str]]:
    """The page for labelled folders of streams, and the notes that it shows."""
    _check_size([folder for _, folder in runs], truth)
    columns = [_column(label, folder, truth, ordered) for label, folder in runs]
    first = columns[0]
    lengths = [len(column.run.streams) / column.run.rate for column in columns]
    if np.ptp(lengths) > 0.1:
        raise InputError(
            f"The runs last from {min(lengths):.1f} s to {max(lengths):.1f} s. "
            "Compare runs of one recording, or cut them to one length with --end."
        )
    seconds = lengths[0]
    notes = [f"{c.label}: {note}" for c in columns for note in [*c.record.notes, *c.run.notes]]
    if len({(*c.record.inputs, c.record.start) for c in columns if c.record.inputs}) > 1:
        notes.append(f"The runs had different inputs. Microphone and motion are {first.label}'s.")
    before = []
    if first.run.microphone is None:
        notes.append("The mixture was not found. Give --mixture to hear it and to see the gains.")
    else:
        before = players(["Before: one microphone"], first.run.microphone[:, None], first.run.rate)
    labels, scores = [c.label for c in columns], [c.scores for c in columns]
    figures = [column.figures for column in columns]
    shown = scoreboard.talker_tables(labels, scores) if first.scores else []
    shown += scoreboard.turn_tables(labels, figures)
    timeline = _turn_lanes(columns) + (_score_lanes(columns, truth.start) if first.scores else [])
    timeline += _motion_lanes(columns, motion, truth, notes)
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    page = pages.get_template("page.html").render(
        version=__version__,
        nonce=secrets.token_hex(16),
        start=truth.start,
        seconds=seconds,
        times=[
            t
            for t in ticks(truth.start, truth.start + seconds, 8)
            if 0 <= t - truth.start <= seconds
        ],
        across=lambda time: round(100 * min(max((time - truth.start) / seconds, 0), 1), 2),
        notes=notes,
        headline=scoreboard.headline(labels, scores, figures),
        scores=shown,
        meanings=scoreboard.meanings(shown),
        gains="sdr_gain" in first.scores,
        settings=scoreboard.Table("Settings", _setting_rows(columns)),
        timeline=timeline,
        before=before,
        columns=columns,
    )
    return page, notes


def _check_size(folders: list[Path], truth: Truth) -> None:
    if len(folders) > MAX_RUNS:
        raise InputError(f"A report holds up to {MAX_RUNS} runs. `robobss sweep` compares more.")
    opened = [open_recording(stream_files(f), Settings(), truth.start, truth.end) for f in folders]
    copies = [1 + (folder / UTTERANCES).is_dir() for folder in folders]
    longest = MAX_SOUND_SECONDS / (1 + np.dot(copies, [streams.channels for streams in opened]))
    if max(streams.duration for streams in opened) > longest:
        raise InputError(
            f"A report of this many streams holds {longest:.0f} s. "
            "Choose a part with --start and --end."
        )
    if min(streams.duration for streams in opened) < 0.1:
        raise InputError("There is under 0.1 s of audio to show. Give a longer part.")


def _mixture(record: RunRecord, truth: Truth) -> Sequence[str | Path]:
    return truth.mixture or (record.inputs if all(map(Path.exists, record.inputs)) else [])


def _column(label: str, folder: Path, truth: Truth, ordered: bool) -> Column:
    record = read_record(folder)
    run = load_run(folder, replace(truth, mixture=_mixture(record, truth)))
    scores, streams = {} if run.turns else run.scores(ordered), run.streams.shape[1]
    whose = {stream: f", talker {k}" for k, stream in enumerate(scores.get("stream", []))}
    titles = [f"After: source_{stream}{whose.get(stream, '')}" for stream in range(streams)]
    lanes, talkers = players(titles, run.streams, run.rate), read_talkers(folder, streams)
    for stream, lane in enumerate(lanes):
        lane.spans = curves.speech_spans(talkers, stream)
    sounding = [lane for lane, stream in zip(lanes, run.streams.T, strict=True) if stream.any()]
    offers = read_pieces(folder, run)
    tallies = judge_offers(run, offers)
    figures = {kind: tally.figures() for kind, tally in tallies.items()}
    persons = None
    if UTTERANCES in offers:
        persons = _by_person(run, offers[UTTERANCES], tallies.get(UTTERANCES))
    lanes = curves.direction_lanes(talkers) + sounding
    return Column(label, record, run, scores, figures, lanes, persons)


def _by_person(run: Run, pieces: list[Piece], tally: Tally | None) -> dict[str, list[Spoken]]:
    """Each person's utterances, all on one scale, with the first to speak first."""
    gain = 0.9 / max((float(np.abs(piece.audio).max()) + 1e-12 for piece in pieces), default=1)
    persons: dict[str, list[Spoken]] = {}
    for index, piece in enumerate(pieces):
        own = persons.setdefault(name := piece.person, [])
        start, end = (run.start + sample / run.rate for sample in (piece.start, piece.stop))
        span = Span(start, end, name, curves.colour(list(persons).index(name)))
        turns = [v.turn for v in tally.verdicts if index in v.pieces] if tally else []
        remarks = [f"Talker {t.talker}" + f": {t.text}" * bool(t.text) for t in turns]
        remark = " ".join(remarks) or ("A phantom" if tally else "")
        azimuth = "" if np.isnan(piece.azimuth) else f" from {round(piece.azimuth) % 360}°"
        own.append(Spoken(span, azimuth, remark, playable(gain * piece.audio, run.rate)))
    return persons


def _turn_lanes(columns: list[Column]) -> list[Lane]:
    """Who truly spoke when, and who did according to each run."""
    run = columns[0].run
    truth = [
        Span(run.start + turn.start, run.start + turn.end, str(turn.talker), "plain")
        for turn in run.turns
    ]
    lanes = strip("Which talker spoke", truth)
    for column in columns:
        spans = [each.span for own in (column.persons or {}).values() for each in own]
        lanes += strip(f"Which person spoke, says {column.label}", spans)
    return lanes


def _setting_rows(columns: list[Column]) -> Rows:
    """Every setting that is no default in some run."""
    known = [(c.label, c.record.batch, c.record.settings) for c in columns if c.record.settings]
    if not known:
        return []
    names = sorted({name for *_, s in known for name in s.differences(Settings())} - {"method"})
    return [
        ["", *(label for label, *_ in known)],
        ["method", *(s.method + (", batch" if batch else "") for _, batch, s in known)],
        *([name, *(str(getattr(s, name)) for *_, s in known)] for name in names),
    ]


def _score_lanes(columns: list[Column], start: float) -> list[Lane]:
    """Each talker's SDR with a line per run or, without references, the streams' correlation."""
    lines: dict[str, list[Line]] = {}
    for index, column in enumerate(columns):
        run, colour = column.run, curves.colour(index)
        time, spans = curves.windows(run)
        time += start
        if run.references is None:
            line = Line(column.label, colour, time, curves.cc_over_time(run, spans))
            lines.setdefault("CC (dB)", []).append(line)
            continue
        for talker, sdr in enumerate(curves.sdr_over_time(run, spans)):
            drawn = lines.setdefault(f"SDR of talker {talker} (dB)", [])
            if not index and run.microphone is not None:
                drawn.append(Line("microphone", "plain", time, sdr[-1]))
            if (stream := column.scores["stream"][talker]) is not None:
                drawn.append(Line(column.label, colour, time, sdr[int(stream)]))
    return [lane for title, drawn in lines.items() for lane in chart(title, drawn)]


def _motion_lanes(
    columns: list[Column], path: str | None, truth: Truth, notes: list[str]
) -> list[Lane]:
    """The motion in `path`, or else what the first run that had any was given."""
    record = next((c.record for c in columns if c.record.motion), columns[0].record)
    settings = truth.settings or record.settings or Settings()
    if not path and (path := record.motion) and (fate := record.fate("motion", path)):
        notes.append(f"The motion file {path} {fate}, so no motion is shown. Give --motion.")
        return []
    mixture = _mixture(record, truth)
    if not path and not mixture:
        return []
    motion = read_motion(path) if path else open_recording(mixture, settings).motion()
    if motion is None:
        return []
    model = None
    owners = [(RunRecord(), truth.settings), *((c.record, c.record.settings) for c in columns)]
    for owner, name in [(r, s.noise_model) for r, s in owners if s and s.noise_model][:1]:
        if fate := owner.fate("noise_model", name):
            notes.append(
                f"The noise model {name} {fate}, so its states are not shown. "
                "Give --set noise_model=FILE."
            )
        else:
            model = NoiseModel.load(name)
    return curves.motion_lanes(motion.shifted(-record.start), model, settings)
