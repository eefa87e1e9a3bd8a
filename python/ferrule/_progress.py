"""The progress bar."""

import math
import os
import shutil
import sys
import time
from typing import TextIO

from ferrule.callbacks import Run

BAR_SECONDS = 0.1
BAR_CELLS = 24


def is_watched() -> bool:
    """Whether standard error is a terminal or a notebook, where a line can be drawn over."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (is_terminal and os.environ.get("TERM") != "dumb")


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def _losses(loss: float, validation_loss: float) -> str:
    figures = {"loss": loss, "validation loss": validation_loss}
    return "".join(f"  {name} {x:#.4g}" for name, x in figures.items() if not math.isnan(x))


class Progress:
    """One line that is drawn over or, in a file, a line for each epoch."""

    def __init__(self, run: Run, stream: TextIO) -> None:
        self._run, self._stream = run, stream
        self._redraws = is_watched()
        self._next_time = 0.0
        self._width = 0
        self._epochs_shown = 0

    def _draw(self, has_ended: bool) -> None:
        run = self._run
        epochs, left = run.figure("epochs"), run.figure("seconds_left")
        cells = int(BAR_CELLS * run.step / max(run.figure("steps"), 1))
        epoch = run.epoch + (run.figure("position") > 0)
        line = f"epoch {epoch}/{epochs:.0f} [{'=' * cells:{BAR_CELLS}}]"
        line += _losses(run.loss, run.validation_loss)
        if has_ended:
            line += f"  {_duration(run.figure('seconds'))}"
        elif math.isfinite(left):
            line += f"  {_duration(left)} left"
        # A line that wrapped could not be drawn over.
        line = line[: shutil.get_terminal_size((120, 1)).columns - 1]
        self._stream.write(f"\r{line:{self._width}}" + "\n" * has_ended)
        self._width = len(line)

    def _list_epochs(self) -> None:
        history, epochs = self._run.history, self._run.figure("epochs")
        for row in range(self._epochs_shown, len(history.epoch)):
            losses = _losses(history.loss[row], history.validation_loss[row])
            self._stream.write(f"epoch {history.epoch[row]}/{epochs:.0f}{losses}\n")
        self._epochs_shown = len(history.epoch)

    def update(self, has_ended: bool = False) -> None:
        if not has_ended and time.monotonic() < self._next_time:
            return
        self._next_time = time.monotonic() + BAR_SECONDS
        if self._redraws:
            self._draw(has_ended)
        else:
            self._list_epochs()
        self._stream.flush()
