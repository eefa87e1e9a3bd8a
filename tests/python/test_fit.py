"""Training: its history, callbacks, the progress bar, Ctrl-C and the GIL."""

import gc
import io
import json
import logging
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import ferrule
from ferrule import Callback, Model, Run, layers
from samples import classifier, noise, parcels, points, tool

X, Y = points()
ENDLESS = 10**9


def test_python_trains_the_very_model_that_c_does(tmp_path: Path) -> None:
    optimizer: Any = {"type": "sgd", "momentum": 0.9}
    schedule = {"type": "cosine", "warmup": 4}
    model = classifier(seed=3)
    options = {"optimizer": optimizer, "schedule": schedule, "epochs": 4, "batch": 10}
    (tmp_path / "model.json").write_text(json.dumps(model.describe() | {"train": options}))
    np.savez(tmp_path / "data.npz", x=X, y=Y)
    saved = tmp_path / "model.safetensors"
    results = tool(
        "train", tmp_path / "model.json", "--data", tmp_path / "data.npz", "--out", saved
    )

    history = model.fit(X, Y, optimizer=optimizer, schedule=schedule, epochs=4, batch=10)
    np.testing.assert_equal(model.get_weights(), ferrule.load(saved).get_weights())
    assert history.loss[-1] == pytest.approx(results["loss"])


def test_history_has_every_epoch_however_many_one_call_takes() -> None:
    seen: list[float] = []
    watched = classifier().fit(
        X[:8], Y[:8], epochs=600, callbacks=[lambda run: seen.append(run.loss)]
    )
    history = classifier().fit(X[:8], Y[:8], epochs=600)
    assert history.epoch == list(range(1, 601))
    assert history.loss == watched.loss == seen
    assert history.learning_rate == pytest.approx([0.001] * 600)


def test_validation_and_early_stopping() -> None:
    model, wrong = classifier(), (X, (Y + 1) % 3)
    history = model.fit(X, Y, validation_data=wrong, patience=3, epochs=99, learning_rate=0.05)
    assert history.best_epoch == np.argmin(history.validation_loss) + 1 == len(history.epoch) - 3
    assert model.evaluate(*wrong)["loss"] == pytest.approx(min(history.validation_loss))


class Diary(Callback):
    def __init__(self) -> None:
        self.lines: list[str] = []

    def on_start(self, run: Run) -> None:
        self.lines.append("start")

    def on_step(self, run: Run) -> None:
        self.lines.append(f"step {run.step}")
        run.model.predict(X)

    def on_epoch(self, run: Run) -> None:
        self.lines.append(f"epoch {run.epoch}")
        assert run.report("validation")["loss"] == run.validation_loss

    def on_end(self, run: Run) -> None:
        self.lines.append("end")
        self.run = run


def test_callbacks_come_in_order_and_change_nothing() -> None:
    diary, watched, plain = Diary(), classifier(), classifier()
    watched.fit(X, Y, validation_data=(X, Y), epochs=2, batch=48, callbacks=iter([diary]))
    plain.fit(X, Y, validation_data=(X, Y), epochs=2, batch=48)
    assert ", ".join(diary.lines) == "start, step 1, step 2, epoch 1, step 3, step 4, epoch 2, end"
    assert watched.to_bytes() == plain.to_bytes()
    assert diary.run.history.epoch == [1, 2]
    with pytest.raises(ferrule.UsageError, match="the run is over"):
        diary.run.figure("loss")


def test_a_callback_stops_a_run() -> None:
    def stop_at_three(run: Run) -> None:
        if run.epoch == 3:
            run.stop()

    assert classifier().fit(X, Y, epochs=ENDLESS, callbacks=[stop_at_three]).epoch == [1, 2, 3]


def test_a_run_that_is_stopped_within_an_epoch_makes_its_checkpoint(tmp_path: Path) -> None:
    class StopAtOnce(Callback):
        def on_step(self, run: Run) -> None:
            run.stop()

    model, path = classifier(), tmp_path / "run.safetensors"
    assert model.fit(X, Y, checkpoint=path, callbacks=[StopAtOnce()]).epoch == []
    assert path.read_bytes() == model.to_bytes()


def test_a_callbacks_exception_comes_out_and_the_model_trains_on() -> None:
    model = classifier()
    with pytest.raises(ZeroDivisionError):
        model.fit(X, Y, callbacks=[lambda run: 1 / 0])
    with pytest.raises(ferrule.UsageError, match="trainer"):
        model.fit(X, Y, callbacks=[lambda run: run.model.fit(X, Y)])
    with pytest.raises(TypeError, match="an object of Callback"):
        model.fit(X, Y, callbacks=[Diary])  # type: ignore[list-item]
    assert model.fit(X, Y, epochs=1).epoch == [1]


class Interrupter(Callback):
    """Sends Ctrl-C from another thread, once that has seen some steps go by."""

    def on_start(self, run: Run) -> None:
        def interrupt() -> None:
            while run.step < 5:
                pass
            os.kill(os.getpid(), signal.SIGINT)

        self.run = run
        threading.Thread(target=interrupt).start()


def test_ctrl_c_leaves_a_run_that_resumes_exactly(tmp_path: Path) -> None:
    model, path, interrupter = classifier(), tmp_path / "run.safetensors", Interrupter()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        model.fit(
            X, Y, epochs=ENDLESS, checkpoint=path, checkpoint_epochs=0, callbacks=[interrupter]
        )
    signal.signal(signal.SIGINT, handler)

    epochs = len(interrupter.run.history.epoch) + ferrule._library.MOST_EPOCHS + 2
    unbroken = classifier()
    unbroken.fit(X, Y, epochs=epochs)
    for resumed in model, ferrule.load(path):
        assert resumed.fit(X, Y, epochs=epochs, resume=True).epoch[0] > 1
        np.testing.assert_equal(resumed.get_weights(), unbroken.get_weights())


class Tripwire(Callback):
    """Raises KeyboardInterrupt at one of the places where Python looks for signals."""

    def __init__(self, place: int) -> None:
        self.places_left = place

    def on_start(self, run: Run) -> None:
        sys.setprofile(self.count_down)

    def on_step(self, run: Run) -> None:
        pass

    def count_down(self, frame: object, event: str, argument: object) -> None:
        self.places_left -= event in ("call", "c_return")
        if self.places_left < 0:
            raise KeyboardInterrupt


def test_ctrl_c_at_any_place_leaves_the_model_free() -> None:
    model, tracebacks = classifier(), []  # A notebook keeps these too.
    gc.disable()  # Python drops an exception that comes in a finalizer.
    try:
        for place in range(200):
            with pytest.raises(KeyboardInterrupt) as caught:
                model.fit(X, Y, epochs=ENDLESS, callbacks=[Tripwire(place)])
            tracebacks.append(caught)
    finally:
        gc.enable()
    assert model.fit(X, Y, epochs=1).epoch == [1]


def test_the_gil_is_released(tmp_path: Path) -> None:
    """A library that waited for this pipe with the GIL would keep its writer from ever running."""
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    writer = threading.Timer(0.1, pipe.write_text, [parcels().to_csv(index=False)])
    writer.start()
    assert len(ferrule.Data(pipe)) == 200
    writer.join()


def test_another_thread_predicts_during_training() -> None:
    model = classifier()
    answers: set[bytes] = set()

    class Server(Callback):
        def on_start(self, run: Run) -> None:
            def serve() -> None:
                while len(answers) < 5:
                    answers.add(model.predict(X[:1]).tobytes())
                run.stop()

            threading.Thread(target=serve).start()

    model.fit(X, Y, epochs=ENDLESS, callbacks=[Server()])
    assert len(answers) == 5


class Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


def test_progress_in_a_terminal(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    classifier().fit(X, Y, epochs=3, progress=False)
    assert terminal.getvalue() == ""
    history = classifier().fit(X, Y, epochs=3)
    assert terminal.getvalue().count("\n") == 1
    last = terminal.getvalue().split("\r")[-1]
    assert last.startswith(f"epoch 3/3 [{'=' * 24}]  loss {history.loss[-1]:#.4g}")


def test_progress_in_a_file(capfd: pytest.CaptureFixture[str]) -> None:
    classifier().fit(X, Y, epochs=2)
    assert capfd.readouterr() == ("", "")
    history = classifier().fit(X, Y, epochs=2, progress=True)
    lines = [f"epoch {row + 1}/2  loss {loss:#.4g}\n" for row, loss in enumerate(history.loss)]
    assert capfd.readouterr() == ("", "".join(lines))


def test_notes_go_to_the_logger(caplog: pytest.LogCaptureFixture) -> None:
    with caplog.at_level(logging.INFO, "ferrule"):
        Model([layers.Output()]).fit(X, noise(96), epochs=1, log_steps=1)
    assert sum("loss" in message for message in caplog.messages) >= 3


def test_a_run_is_recorded(tmp_path: Path) -> None:
    page, log = tmp_path / 'a "100%s", b.html', tmp_path / "log.jsonl"
    classifier().fit(X, Y, epochs=2, report=page, log=log, tensorboard=tmp_path / "events")
    assert "<html" in page.read_text()
    assert len([json.loads(line) for line in log.read_text().splitlines()]) > 2
    assert any((tmp_path / "events").iterdir())
