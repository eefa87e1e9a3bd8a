"""The training loop. The steps are taken in C, which comes back only when Python is needed."""

import math
import sys
from collections.abc import Sequence
from ctypes import byref

from ferrule._library import MOST_EPOCHS, Epochs, call, library
from ferrule._progress import Progress
from ferrule.callbacks import Callback, History, Hook, Run

# How long Ctrl-C, the progress bar and other users of the model may have to wait.
SLICE_SECONDS = 0.05


def _hooks(callbacks: Sequence[Callback | Hook], moment: str) -> list[Hook]:
    """Those that do something at this moment. A plain function is for the end of each epoch."""
    hooks: list[Hook] = []
    for callback in callbacks:
        if isinstance(callback, Callback):
            hook = getattr(callback, moment)
            if getattr(hook, "__func__", None) is not getattr(Callback, moment):
                hooks.append(hook)
        elif not callable(callback) or isinstance(callback, type):
            raise TypeError(f"a callback is a function or an object of Callback, not {callback!r}")
        elif moment == "on_epoch":
            hooks.append(callback)
    return hooks


def _note(history: History, epochs: Epochs) -> None:
    figures = memoryview(epochs.rows).cast("B").cast("d")[: 4 * epochs.count].tolist()
    history.epoch += map(int, figures[0::4])
    history.loss += figures[1::4]
    history.validation_loss += figures[2::4]
    history.learning_rate += figures[3::4]


def _take_steps(run: Run, callbacks: Sequence[Callback | Hook], bar: Progress | None) -> None:
    trainer, epochs = run._trainer, Epochs()
    after_step, after_epoch = _hooks(callbacks, "on_step"), _hooks(callbacks, "on_epoch")
    limits = 1 if after_epoch else MOST_EPOCHS, 0 if after_step else SLICE_SECONDS
    trainer.needs.append(epochs)
    call("python_note_epochs", trainer, byref(epochs))
    for hook in _hooks(callbacks, "on_start"):
        hook(run)
    while True:
        with run._native.writing():
            if library.ferrule_trainer_done(trainer):
                break
            call("python_advance", trainer, byref(epochs), *limits)
        _note(run.history, epochs)
        for hook in after_step + after_epoch * epochs.count:
            hook(run)
        if bar:
            bar.update()


def train(run: Run, callbacks: Sequence[Callback | Hook], shows_progress: bool) -> None:
    bar = Progress(run, sys.stderr) if shows_progress else None
    try:
        _take_steps(run, callbacks, bar)
    finally:
        if bar:
            bar.update(has_ended=True)
    best_epoch = run.figure("best_epoch")
    run.history.best_epoch = None if math.isnan(best_epoch) else int(best_epoch)
    for hook in _hooks(callbacks, "on_end"):
        hook(run)
