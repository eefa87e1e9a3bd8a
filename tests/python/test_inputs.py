"""Arrays, DLPack, sequences, pandas tables and files."""

import gc
import pickle
import tracemalloc
import weakref
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import torch

import ferrule
from ferrule import Data, Input, Model, layers
from samples import Array, classifier, noise, parcels, points, table_model, tool


def identity(*shape: int | None) -> Model:
    return Model([Input(*shape), layers.Activation("identity")])


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32", "int64"])
def test_arrays_are_borrowed(dtype: str) -> None:
    x = np.zeros((2, 3), dtype)
    data = Data(x)
    x[1, 2] = 7
    assert identity(3).predict(data)[1, 2] == 7


def test_training_copies_no_array() -> None:
    x, y = points(100_000)
    model = classifier()
    tracemalloc.start()
    model.fit(x, y, epochs=1, batch=4096)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < y.nbytes / 4


def test_dlpack_is_borrowed() -> None:
    tensor = torch.zeros(2, 3)
    data = Data(tensor)
    tensor[1, 2] = 7
    del tensor
    outputs = identity(3).predict(data)
    assert outputs[1, 2] == 7
    assert torch.from_dlpack(outputs).data_ptr() == outputs.ctypes.data  # type: ignore[attr-defined]


def test_an_array_lives_as_long_as_its_data_and_no_longer() -> None:
    x = noise(10, 3)
    watched, model = weakref.ref(x), identity(3)
    kept, held_out = Data(x).split(0.3)
    del x, held_out
    gc.collect()
    assert watched() is not None
    assert model.predict(kept).shape == (7, 3)
    del kept
    assert watched() is None


GRID = np.arange(24, dtype=np.float32).reshape(4, 6)
CONVERTED = {
    "gaps": GRID[::2, ::-2],
    "columns first": np.asfortranarray(GRID),
    "big-endian": GRID.astype(">f4"),
    "unaligned": np.frombuffer(b"?" + GRID.tobytes(), np.float32, offset=1).reshape(4, 6),
    "repeated": np.broadcast_to(GRID[0], (4, 6)),
    "bool": GRID > 5,
    "int8": -GRID.astype(np.int8),
    "uint16": GRID.astype(np.uint16) * 2000,
    "uint64": GRID.astype(np.uint64),
    "long double": GRID.astype(np.longdouble),
    "objects": GRID.astype(object),
    "lists": GRID.tolist(),
    "turned tensor": torch.from_numpy(GRID).T,
}


@pytest.mark.parametrize("name", CONVERTED)
def test_other_arrays_are_converted(name: str) -> None:
    expected = np.asarray(CONVERTED[name]).astype(np.float32)
    np.testing.assert_array_equal(identity(expected.shape[1]).predict(CONVERTED[name]), expected)


def test_bfloat16_is_borrowed_too() -> None:
    x = GRID.astype(ml_dtypes.bfloat16)
    data = Data(x)
    x *= 2
    np.testing.assert_array_equal(identity(6).predict(data), 2 * GRID)


def test_bytes_are_pixels() -> None:
    np.testing.assert_allclose(identity(2).predict(np.array([[51, 255]], np.uint8)), [[0.2, 1]])


@pytest.mark.parametrize(
    ("x", "error", "says"),
    [
        (np.zeros((2, 4)), ferrule.ShapeError, r"'x'.*\[3\]"),
        (np.zeros((0, 3)), ferrule.ShapeError, "must be at least 1"),
        (pd.DataFrame(columns=[*"abc"]), ferrule.DataError, "no examples"),
        (np.zeros((1,) * 9), ferrule.ShapeError, "over 8 axes"),
        (np.full((2, 3), np.nan), ferrule.DataError, "NaN|finite"),
        (np.zeros((2, 3), complex), ferrule.DataError, "real numbers"),
        (np.full((2, 3), 2**63, np.uint64), ferrule.DataError, "too large for int64"),
        (np.ma.masked_less(GRID[:, :3], 1), ferrule.DataError, "masked values"),
        ([["a", "b", "c"]], ferrule.DataError, "as a pandas DataFrame"),
        (iter(GRID), ferrule.DataError, "iterator; give a dense array"),
        (1.0, ferrule.ShapeError, "first axis|counts"),
        (torch.zeros(2, 3, requires_grad=True), ferrule.DataError, "needs no gradient"),
        ([np.zeros((2, 3)), np.zeros((1, 2))], ferrule.ShapeError, r"x\[1\] has shape \[1, 2\]"),
        ({"other": np.zeros((2, 3)), "more": np.zeros((2, 3))}, ferrule.DataError, "'x'"),
        ({"x\0": np.zeros((2, 3))}, ferrule.UsageError, "NUL"),
        ("absent.csv", ferrule.FileError, "absent.csv"),
    ],
)
def test_bad_inputs_are_refused(x: object, error: type[Exception], says: str) -> None:
    with pytest.raises(error, match=says):
        identity(3).predict(x)


def test_arguments_that_clash_are_refused() -> None:
    x, y = points()
    with pytest.raises(ferrule.UsageError, match="its own targets"):
        classifier().fit(Data(x), y)
    with pytest.raises(ferrule.UsageError, match="two arrays named 'y'"):
        classifier().fit({"x": x, "y": y}, y)
    with pytest.raises(ferrule.OptionError, match="'target' is no option of arrays"):
        classifier().fit(x, target="y")
    with pytest.raises(ferrule.OptionError, match="not both"):
        table_model().fit(parcels(), np.zeros(200), target="price")
    with pytest.raises(ferrule.DataError, match="would be an input too"):
        table_model().fit(parcels(), parcels()["price"])
    with pytest.raises(ferrule.ShapeError, match="each of its 200 rows"):
        table_model().fit(parcels(), np.zeros(3))
    with pytest.raises(TypeError, match="pickle what it was made from"):
        pickle.dumps(Data(x))


def test_sequences_of_different_lengths() -> None:
    model = Model([Input(None, 2), layers.GRU(3, return_sequences=True)])
    sequences = [noise(length, 2, seed=length) for length in (4, 1, 3, 6, 2)]
    outputs = model.predict(sequences, batch=2)
    assert [len(each) for each in outputs] == [4, 1, 3, 6, 2]

    padded = np.full((5, 7, 2), np.nan, np.float32)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    joined = model.predict({"x": padded, "lengths": [4, 1, 3, 6, 2]}, batch=2)
    assert joined.shape == (5, 7, 3)
    for sequence, output, row in zip(sequences, outputs, joined, strict=True):
        np.testing.assert_allclose(output, model.predict(sequence[None])[0], atol=1e-6)
        np.testing.assert_allclose(row[: len(output)], output, atol=1e-6)
        assert not row[len(output) :].any()


def test_a_weight_of_zero_leaves_an_example_out() -> None:
    x, y = np.ones((8, 1), np.float32), np.array([2.0, 50.0] * 4)
    model = Model([layers.Output()])
    model.fit(x, y, sample_weight=y < 10, optimizer="sgd", learning_rate=0.2, epochs=60)
    np.testing.assert_allclose(model.predict(x), 2, atol=1e-3)


def awkward_table() -> Any:
    table = parcels()
    table.insert(0, "day", pd.date_range("2024-01-01 08:30", periods=200, freq="31h"))
    table.insert(1, "fragile", table["weight"] > 5)
    table.insert(2, "stops", pd.array(np.arange(200) % 7, "Int64"))
    table.insert(3, "volume", noise(200))
    table.loc[3, ["stops", "volume", "zone", "day"]] = None
    return table.drop(columns="price")


def test_a_table_trains_as_its_file_does_on_the_command_line(tmp_path: Path) -> None:
    table, model = awkward_table(), table_model()
    table.to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "model.json").write_bytes(ferrule._text.to_json(model.describe()))
    saved = tmp_path / "model.safetensors"
    tool("train", tmp_path / "model.json", "--data", tmp_path / "table.csv", "--out", saved)

    model.fit(table)
    np.testing.assert_equal(model.get_weights(), ferrule.load(saved).get_weights())
    np.testing.assert_array_equal(model.predict(table), model.predict(tmp_path / "table.csv"))
    assert model.classes == ["bicycle", "lorry"]
    assert (model.classify(table) == table["carrier"]).mean() > 0.95


def test_columns_are_matched_by_name_and_a_target_by_position() -> None:
    table, model = parcels().set_axis(range(400, 0, -2)), table_model()
    model.fit(table[["weight", "zone"]], table["price"].reset_index(drop=True))
    outputs = model.predict(table[["carrier", "zone", "weight"]])
    np.testing.assert_allclose(outputs[:, 0], table["price"], atol=5)
    rmse = np.sqrt(np.mean((outputs[:, 0] - table["price"]) ** 2))
    assert model.evaluate(table)["rmse"] == pytest.approx(rmse, rel=1e-4)


def test_the_kinds_of_columns() -> None:
    table = awkward_table().assign(stops=lambda table: table["stops"].astype("category"))
    table["wait, s"] = pd.to_timedelta(np.arange(200) % 5, "min")
    table["gate, no."] = pd.Categorical(np.arange(200) % 3)
    data = Data(table, target="carrier", ignore=["weight"])
    columns = {column["name"]: column for column in data.inspect()["columns"]}
    kinds = [columns[name]["kind"] for name in ("day", "stops", "volume", "gate, no.")]
    assert kinds == ["dates", "categories", "numbers", "categories"]
    assert [columns[name]["missing"] for name in ("day", "stops", "volume", "zone")] == [1] * 4
    assert columns["weight"]["role"] == "ignored"
    assert columns["wait, s"]["max"] == 240


def test_a_long_table_keeps_its_order() -> None:
    table, model = pd.DataFrame(noise(40_000, 2)), Model([layers.Output()])
    model.adapt(table, target="0")
    outputs = model.predict(table, batch=4096)
    assert abs(np.corrcoef(outputs[:, 0], table[1])[0, 1]) == pytest.approx(1)


def test_a_new_category_is_a_warning_at_the_users_line() -> None:
    model = table_model()
    model.fit(parcels(), epochs=1)
    with pytest.warns(ferrule.FerruleWarning, match="zone") as caught:
        model.predict(parcels(3).assign(zone="moon"))
    assert caught[0].filename == __file__


def test_bad_tables_are_refused() -> None:
    model = table_model()
    with pytest.raises(ferrule.FerruleError, match="did you mean 'price'"):
        model.fit(parcels(), target="prize")
    with pytest.raises(ferrule.OptionError, match="no column is named 2"):
        Data(parcels(), ignore=[2])
    with pytest.raises(ferrule.DataError, match="no columns"):
        model.fit(pd.DataFrame())
    model.fit(parcels(), epochs=1)
    with pytest.raises(ferrule.DataError, match="'zone'"):
        model.predict(parcels().drop(columns="zone"))
    with pytest.raises(ferrule.DataError, match=r"'weight'.*heavy"):
        model.predict(parcels(2).assign(weight=[1, "heavy"]))
    with pytest.raises(ferrule.DataError, match="'weight'"):
        model.predict(parcels(2).assign(weight=[1, np.inf]))
    with pytest.raises(ferrule.DataError, match="'zone' has a NUL"):
        model.predict(parcels(1).assign(zone="ne\0ar"))


def test_a_table_is_cut_into_windows() -> None:
    level: Array = np.sin(np.arange(300) / 5)
    table = pd.DataFrame({"level": level})
    model = Model([layers.Flatten(), layers.Output()], data={"window": 8})
    model.fit(table, epochs=60, learning_rate=0.02)
    assert model.evaluate(table)["rmse"] < 0.02
    np.testing.assert_allclose(model.predict(table)[:292].ravel(), level[8:], atol=0.05)
