"""The estimators, by scikit-learn's own checks and in its own tools."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris, make_friedman1
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from ferrule import FerruleClassifier, FerruleRegressor, layers
from samples import BUILD, parcels, points, run

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Repeating a row changes the batches and the fitted scaling, and weighing it does not."
    ),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [FerruleClassifier(), FerruleRegressor()], ids=repr)
def test_check_estimator(estimator: Any) -> None:
    results = estimator_checks.check_estimator(estimator, expected_failed_checks=EXPECTED_FAILURES)
    others = {each["check_name"]: each["status"] for each in results if each["status"] != "passed"}
    others.pop("check_array_api_input", None)  # It is skipped, unless SciPy has been told to.
    assert others == dict.fromkeys(EXPECTED_FAILURES, "xfail")
    estimator_checks.check_dataframe_column_names_consistency(repr(estimator), estimator)


def test_a_search_with_two_jobs_finds_what_one_does() -> None:
    x, y = load_iris(return_X_y=True)
    grid = {"hidden": [(8,), (layers.Dense(8), layers.PReLU())], "learning_rate": [1e-6, 0.02]}
    estimator = FerruleClassifier(random_state=0, epochs=30)
    one, two = (GridSearchCV(estimator, grid, cv=3, n_jobs=jobs).fit(x, y) for jobs in (1, 2))
    scores = [search.cv_results_["mean_test_score"].tolist() for search in (one, two)]
    assert scores[0] == scores[1]
    assert two.best_params_["learning_rate"] == 0.02
    assert two.best_score_ > 0.93

    grid = {"learning_rate": [1e-6, 0.02]}
    search = GridSearchCV(FerruleRegressor(8, random_state=0, epochs=30), grid, cv=2, n_jobs=2)
    assert search.fit(parcels()[["weight", "zone"]], parcels()["price"]).best_score_ > 0.95


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("data", "ours", "theirs"),
    [
        (load_digits(return_X_y=True), FerruleClassifier, MLPClassifier),
        (make_friedman1(1000, random_state=0), FerruleRegressor, MLPRegressor),
    ],
)
def test_scores_match_scikit_learns_own_networks(data: Any, ours: Any, theirs: Any) -> None:
    x, test_x, y, test_y = train_test_split(*data, random_state=0)
    network = theirs(hidden_layer_sizes=(64, 64), batch_size=32, max_iter=20, random_state=0)
    expected = make_pipeline(StandardScaler(), network).fit(x, y).score(test_x, test_y)
    assert ours(epochs=20, random_state=0).fit(x, y).score(test_x, test_y) > expected - 0.03


def test_a_raw_table_goes_from_scikit_learn_to_c(tmp_path: Path) -> None:
    table = parcels()
    table.loc[5, ["weight", "zone"]] = None
    x, y = table[["weight", "zone"]], table["carrier"]
    estimator = FerruleClassifier(random_state=0).fit(x, y)
    assert pickle.loads(pickle.dumps(estimator)).score(x, y) > 0.95
    estimator.model_.save(path := tmp_path / "model.safetensors")
    assert run(BUILD / "examples/record", path, "weight=8", "zone=far") == b"lorry\n"
    assert run(BUILD / "examples/record", path, "zone=near", "weight=2") == b"bicycle\n"


@pytest.mark.parametrize("labels", [(10, 2), (True, False), ("NA", "EU"), ("a", " a"), ("", "?")])
def test_any_labels_suit_a_table(labels: tuple[object, object]) -> None:
    x = parcels()[["weight"]]
    y = np.array(labels)[(x["weight"] > 5).astype(int)]
    assert FerruleClassifier(random_state=0).fit(x, y).score(x, y) > 0.95


def test_threads_change_no_result() -> None:
    one, two = (FerruleClassifier(random_state=1, n_jobs=n).fit(*points()) for n in (1, 2))
    assert one.model_.to_bytes() == two.model_.to_bytes()
