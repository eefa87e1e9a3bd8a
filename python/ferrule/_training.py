"""The training loop. The steps are taken in C, which comes back only when Python is needed."""

import math
import sys
from collections.abc import Iterable
from ctypes import byref

from ferrule._library import MOST_EPOCHS, Epochs, call, library
from ferrule._progress import Progress
from ferrule.callbacks import Callback, History, Hook, Run

# How long Ctrl-C, the progress bar and other users of the model may have to wait.
SLICE_SECONDS = 0.05


class Hooks:
    """What the callbacks do at each moment. A plain function is for the end of each epoch."""

    def __init__(self, callbacks: Iterable[Callback | Hook]) -> None:
        self.on_start: list[Hook] = []
        self.on_step: list[Hook] = []
        self.on_epoch: list[Hook] = []
        self.on_end: list[Hook] = []
        for callback in callbacks:
            if isinstance(callback, Callback):
                self._add_methods(callback)
            elif callable(callback) and not isinstance(callback, type):
                self.on_epoch.append(callback)
            else:
                raise TypeError(f"{callback!r} is neither a function nor an object of Callback")

    def _add_methods(self, callback: Callback) -> None:
        for moment, hooks in vars(self).items():
            hook = getattr(callback, moment)
            if getattr(hook, "__func__", None) is not getattr(Callback, moment):
                hooks.append(hook)


def _note(history: History, epochs: Epochs) -> None:
    figures = memoryview(epochs.rows).cast("B").cast("d")[: 4 * epochs.count].tolist()
    history.epoch += map(int, figures[0::4])
    history.loss += figures[1::4]
    history.validation_loss += figures[2::4]
    history.learning_rate += figures[3::4]


def _take_steps(run: Run, hooks: Hooks, bar: Progress | None) -> None:
    trainer, epochs = run._trainer, Epochs()
    limits = 1 if hooks.on_epoch else MOST_EPOCHS, 0 if hooks.on_step else SLICE_SECONDS
    trainer.needs.append(epochs)
    call("python_note_epochs", trainer, byref(epochs))
    for hook in hooks.on_start:
        hook(run)
    while True:
        with run._native.writing():
            if library.ferrule_trainer_done(trainer):
                break
            call("python_advance", trainer, byref(epochs), *limits)
        if epochs.count:
            _note(run.history, epochs)
        for hook in hooks.on_step + hooks.on_epoch * epochs.count:
            hook(run)
        if bar:
            bar.update()


def train(run: Run, hooks: Hooks, shows_progress: bool) -> None:
    bar = Progress(run, sys.stderr) if shows_progress else None
    try:
        _take_steps(run, hooks, bar)
    finally:
        if bar:
            bar.update(has_ended=True)
    best_epoch = run.figure("best_epoch")
    run.history.best_epoch = None if math.isnan(best_epoch) else int(best_epoch)
    for hook in hooks.on_end:
        hook(run)
