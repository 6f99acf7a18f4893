"""The tracks of a whole recording, as a summary, a table and a plot."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from robobss_ros.offline.tables import TalkerTable
from robobss_ros.pipeline.output import Talkers

_SPACING = 0.1  # s
_HEADER = "Track  Stream  From (s)    To (s)  Speech (s)  Azimuth  Spread  Elevation"


class Survey:
    """Keeps one frame of every `_SPACING` seconds."""

    def __init__(self) -> None:
        self._parts: list[Talkers] = []
        self._row = -1.0

    def add(self, talkers: Talkers) -> None:
        """Take the next frames."""
        rows = np.r_[self._row, np.maximum(talkers.time, 0) // _SPACING]
        self._parts.append(talkers[np.flatnonzero(np.diff(rows))])
        self._row = rows[-1]

    def _tracks(self) -> Iterator[tuple[int, int, np.ndarray, np.ndarray, np.ndarray]]:
        """Each track's number and stream, then its times, directions in degrees and activity."""
        time, directions, tracks, active = (
            np.concatenate([getattr(part, name) for part in self._parts])
            for name in ("time", "directions", "tracks", "active")
        )
        rows, streams = np.nonzero(tracks * np.isfinite(directions[..., 0]))
        order = np.argsort(tracks[rows, streams], kind="stable")
        numbers, starts = np.unique(tracks[rows, streams][order], return_index=True)
        for number, chosen in zip(numbers, np.split(order, starts)[1:], strict=True):
            at, stream = rows[chosen], streams[chosen[0]]
            yield number, stream, time[at], np.degrees(directions[at, stream]), active[at, stream]

    def summary(self) -> str:
        """A line per track. Angles are degrees in the array's frame, taken while it speaks."""
        lines = []
        for number, stream, time, directions, active in self._tracks():
            azimuths, elevations = directions[active if active.any() else ~active].T
            low, middle, high = np.percentile(np.unwrap(azimuths, period=360), [5, 50, 95])
            lines.append(
                f"{number:5}  {stream:6}  {time[0]:8.1f}  {time[-1]:8.1f}  "
                f"{active.sum() * _SPACING:10.1f}  {round(middle) % 360:7}  {high - low:6.0f}  "
                f"{round(np.median(elevations)):9}"
            )
        return "\n".join([_HEADER, *lines]) if lines else "Nobody was located."

    def write_table(self, path: Path) -> None:
        with path.open("w") as file:
            table = TalkerTable(file)
            for part in self._parts:
                table.add(part)

    def write_plot(self, path: Path, duration: float) -> None:
        """Azimuth against time, in bold where the stream holds speech."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(10, 4.5), layout="constrained")
        axes = figure.subplots()
        for number, stream, time, directions, active in self._tracks():
            azimuths, colour = directions[:, 0] % 360, f"C{stream}"
            axes.plot(time, azimuths, ".", color=colour, markersize=2, alpha=0.4)
            axes.plot(time[active], azimuths[active], "o", color=colour, markersize=4)
            label, place = f"track {number}, stream {stream}", (max(time[0], 0), azimuths[0])
            axes.annotate(label, place, (0, 7), textcoords="offset points", color=colour)
        axes.set(xlim=(0, duration), ylim=(-10, 380), yticks=range(0, 361, 45), xlabel="Time (s)")
        axes.set(ylabel="Azimuth (degrees)", title="Talkers, in bold while they speak")
        axes.grid(alpha=0.3)
        figure.savefig(path, dpi=120)
