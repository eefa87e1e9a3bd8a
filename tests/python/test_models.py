"""Prediction, evaluation, weights, files, pickles and threads."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from sklearn import metrics

import ferrule
from ferrule import Input, Model, layers
from samples import Array, classifier, noise, parcels, points, tool

X, Y = points()


@pytest.fixture
def trained() -> Model:
    model = classifier()
    model.fit(X, Y, epochs=40, learning_rate=0.02)
    return model


def test_predictions_are_those_of_the_weights(trained: Model) -> None:
    w, b, v, c = trained.get_weights().values()
    powers = np.exp(np.tanh(X @ w + b) @ v + c)
    expected = powers / powers.sum(axis=1, keepdims=True)
    for batch in 1, 7, 256:
        np.testing.assert_allclose(trained.predict(X, batch=batch), expected, atol=1e-6)
    np.testing.assert_array_equal(trained.classify(X, batch=7), expected.argmax(axis=1))


def test_evaluation_agrees_with_scikit_learn(trained: Model) -> None:
    x = noise(50, 4, seed=1)
    y = (x[:, :3] + noise(50, 3, seed=2) / 3).argmax(axis=1)
    results = trained.evaluate(x, y)
    assert results["examples"] == 50
    assert results["accuracy"] == pytest.approx(metrics.accuracy_score(y, trained.classify(x)))
    assert results["loss"] == pytest.approx(metrics.log_loss(y, trained.predict(x)), rel=1e-3)
    assert trained.evaluate(X, Y)["accuracy"] > 0.95


def test_float64_comes_out_as_it_is_computed() -> None:
    model = Model([Input(1), layers.Shift(1)], dtype="float64")
    assert model.predict([[1e-12]])[0, 0] == 1 + 1e-12


def test_choosing_a_model() -> None:
    table = parcels().drop(columns="carrier")
    model = Model.choose(table, target="price")
    history = model.fit(table, target="price")
    assert history.best_epoch in history.epoch
    assert model.evaluate(table)["rmse"] < table["price"].std() / 5
    with pytest.raises(ferrule.UsageError, match="call `predict` instead"):
        model.classify(table)


def test_setting_weights_is_seen_at_once_and_is_all_or_nothing() -> None:
    model = Model([Input(2), layers.Dense(1, name="d")])
    model.predict([[1, 1]])
    model.set_weights({"d.weight": [[2], [3]], "d.bias": [1]})
    assert model.predict([[1, 1]]) == 6
    for name, values, says in [
        ("d.bias", [1, 2], r"shape \[1\], not \[2\]"),
        ("d.bias", [1e300], "not all finite"),
        ("e.bias", [1], "no tensor 'e.bias'"),
    ]:
        with pytest.raises(ferrule.FerruleError, match=says):
            model.set_weights({"d.weight": [[0], [0]], name: values})
    assert model.predict([[1, 1]]) == 6


def test_stepping_gives_what_one_pass_does() -> None:
    model, x = Model([Input(None, 2), layers.LSTM(3, return_sequences=True)]), noise(2, 5, 2)
    whole, stepper = model.predict(x), model.stepper(batch=2)
    del model
    np.testing.assert_allclose(stepper.step(x[:, :3]), whole[:, :3], atol=1e-6)
    with pytest.raises(ferrule.ShapeError):
        stepper.step(np.zeros((2, 9)))
    np.testing.assert_allclose(stepper.step(x[:, 3], mask=[1, 0])[0], whole[0, 3], atol=1e-6)
    with pytest.raises(ferrule.UsageError, match="counts from 0"):
        stepper.reset(-1)
    stepper.reset(0)
    last = stepper.step(np.stack([x[0, 0], x[1, 3]]))
    np.testing.assert_allclose(last, [whole[0, 0], whole[1, 3]], atol=1e-6)


def test_a_saved_model_serves_the_command_line(trained: Model, tmp_path: Path) -> None:
    path = tmp_path / '100% "new", é.safetensors'
    trained.save(path)
    np.savez(tmp_path / "data.npz", x=X, y=Y)
    assert tool("eval", path, "--data", tmp_path / "data.npz")["loss"] == pytest.approx(
        trained.evaluate(X, Y)["loss"]
    )
    assert path.read_bytes() == trained.to_bytes() == ferrule.load(path).to_bytes()
    assert ferrule.load(path.read_bytes(), dtype="float64").predict(X).dtype == np.float64
    trained.drop_training_state()
    assert len(trained.to_bytes()) < path.stat().st_size


def test_an_export_runs_in_onnx_runtime_and_loads_again(trained: Model, tmp_path: Path) -> None:
    path = tmp_path / "model.onnx"
    trained.export(path)
    (outputs,) = onnxruntime.InferenceSession(path).run(None, {"x": X})
    np.testing.assert_allclose(outputs, trained.predict(X), atol=1e-6)
    np.testing.assert_allclose(ferrule.load(path).predict(X), outputs, atol=1e-6)


def test_failures_are_also_the_built_in_exceptions(trained: Model, tmp_path: Path) -> None:
    with pytest.raises(OSError, match="absent"):
        trained.save(tmp_path / "absent" / "model.safetensors")
    with pytest.raises(ValueError, match=r"cut|short|damaged") as caught:
        ferrule.load(trained.to_bytes()[:-9])
    assert type(pickle.loads(pickle.dumps(caught.value))) is ferrule.FormatError
    with pytest.raises(ArithmeticError, match="learning"):
        Model([layers.Output()]).fit(X * 1e9, X[:, 0], optimizer="sgd", learning_rate=1e9)
    with pytest.raises(ferrule.OptionError, match="must be finite"):
        trained.fit(X, Y, learning_rate=float("nan"))
    with pytest.raises(ferrule.OptionError, match="'batch' must be at least 1"):
        trained.predict(X, batch=0)
    with pytest.raises(ferrule.FerruleError, match="data"):
        Model([layers.Output()]).save(tmp_path / "unshaped.safetensors")


def test_a_pickle_trains_on_as_the_model_does(trained: Model) -> None:
    models = [trained, pickle.loads(pickle.dumps(trained)), copy.deepcopy(trained)]
    for model in models:
        model.fit(X, Y, epochs=2)
    assert len({model.to_bytes() for model in models}) == 1


def test_a_model_pickles_before_it_has_its_shapes() -> None:
    first = Model([layers.Dense(3), layers.Output()], seed=5, train={"epochs": 2})
    second = pickle.loads(pickle.dumps(first))
    first.fit(X, Y)
    second.fit(X, Y)
    assert first.to_bytes() == second.to_bytes()


def test_threads_share_a_model(trained: Model) -> None:
    expected = trained.predict(X)
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda row: trained.predict(X[row : row + 1])[0], range(len(X))))
    np.testing.assert_allclose(rows, expected, atol=1e-6)


def test_a_change_waits_for_readers_and_later_readers_wait_for_it() -> None:
    model = Model([Input(1), layers.Dense(1, bias=False, name="d")])
    with ThreadPoolExecutor(2) as pool, model._native.reading():
        pool.submit(model.predict, [[1]]).result()
        change = pool.submit(model.set_weights, {"d.weight": [[7]]})
        while not any(writes for _, writes in model._native._guard._queue):
            pass
        later = pool.submit(model.predict, [[1]])
        assert not wait([change, later], timeout=0.1).done
    assert later.result() == 7


def predict_in_child(model: Model, expected: Array) -> None:
    np.testing.assert_array_equal(model.predict(noise(512, 256)), expected)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_uses_its_parents_model() -> None:
    model = Model([Input(256), layers.Dense(256)], threads=2)
    arguments = model, model.predict(noise(512, 256))
    child = multiprocessing.get_context("fork").Process(target=predict_in_child, args=arguments)
    child.start()
    child.join()
    assert child.exitcode == 0
