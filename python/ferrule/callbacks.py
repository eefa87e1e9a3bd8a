"""Watching a training run, and stopping it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ferrule._library import Handle, library, report
from ferrule._native import NativeModel
from ferrule._text import encode
from ferrule.errors import UsageError

if TYPE_CHECKING:
    from ferrule.model import Model


@dataclass
class History:
    """An item in each list for every epoch that a call of `fit` has finished."""

    epoch: list[int] = field(default_factory=list)
    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    """That of the latest validation, or NaN if there has been none."""
    learning_rate: list[float] = field(default_factory=list)
    best_epoch: int | None = None
    """With `patience`, the epoch whose weights the model holds."""


class Run:
    """A call of `fit`, as its callbacks see it. They may predict with the model, or save it."""

    def __init__(self, model: "Model", native: NativeModel, trainer: Handle) -> None:
        self.model = model
        self.history = History()
        self._native, self._trainer = native, trainer

    def _live_trainer(self) -> Handle:
        if not self._trainer.free.alive:
            raise UsageError("the run is over; read its `history` instead")
        return self._trainer

    def figure(self, name: str) -> float:
        """A figure such as `batch_loss` or `seconds_left`, or NaN if there is none by that name."""
        with self._native.reading():
            return float(library.ferrule_trainer_figure(self._live_trainer(), encode(name)))

    def report(self, name: str) -> dict[str, Any]:
        """The report `validation`, which has all that `evaluate` gives, `run` or `profile`."""
        with self._native.reading():
            return report("trainer_report", self._live_trainer(), encode(name))

    def stop(self) -> None:
        """Ends the run, with a checkpoint if it makes those. Any thread may call this."""
        with self._native.reading():
            library.ferrule_trainer_stop(self._trainer)

    @property
    def epoch(self) -> int:
        """The epochs that are finished."""
        return int(self.figure("epoch"))

    @property
    def step(self) -> int:
        """The steps that are finished."""
        return int(self.figure("step"))

    @property
    def loss(self) -> float:
        """The mean over this epoch so far, or over the one just finished."""
        return self.figure("loss")

    @property
    def validation_loss(self) -> float:
        return self.figure("validation_loss")


class Callback:
    """Override the moments that you want. An exception ends the run, and comes out of `fit`."""

    def on_start(self, run: Run) -> None:
        """Before the first step."""

    def on_step(self, run: Run) -> None:
        """After each step. Only a callback that has this brings every step back to Python."""

    def on_epoch(self, run: Run) -> None:
        """After each epoch, its validation and its checkpoint."""

    def on_end(self, run: Run) -> None:
        """After the last step of a run that did not fail."""


Hook = Callable[[Run], object]
