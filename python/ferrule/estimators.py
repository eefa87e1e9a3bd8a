"""Estimators for scikit-learn 1.6 or later."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import joblib
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ferrule import _tables
from ferrule._arrays import Array
from ferrule.data import Data
from ferrule.errors import DataError
from ferrule.graph import Layer
from ferrule.layers import Dense, Dropout, Output
from ferrule.model import Model

FLOATS = (np.float64, np.float32)


def _check_weights(given: object, count: int) -> Array | None:
    if given is None:
        return None
    weights: Array = check_array(given, ensure_2d=False, dtype=FLOATS, input_name="sample_weight")
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {count} examples")
    if not weights.any():
        raise ValueError("every sample weight is zero; give some example a weight above zero")
    return weights


def _survive_a_table(names: list[str]) -> bool:
    """Whether classes would keep these names. A table trims cells, and takes "NA" as missing."""
    import pandas

    model = Model([Output(loss="cross_entropy")], threads=1)
    try:
        with warnings.catch_warnings(action="ignore"):
            model.adapt(pandas.DataFrame({"x": range(len(names)), "y": pandas.Categorical(names)}))
    except DataError:
        return False
    return sorted(model.classes) == sorted(names)


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """A network of dense layers, or of any others.

    Numbers are standardised. A pandas DataFrame may also have text, categories, dates and missing
    cells, and `model_`, the trained `Model`, then takes the same raw rows in a C program.

    Args:
        hidden: What comes before the output: the units of a dense layer, or a `Layer`, for each.
        activation: That of the dense layers.
        dropout: The rate of dropout after each of those.
        optimizer, learning_rate, weight_decay, epochs, batch, patience: As for `Model.fit`.
        options: Any further options of `Model.fit`.
        random_state: Seeds the weights, the order of examples and dropout.
        n_jobs: The threads that compute: None is one, and -1 is all. No result changes.
        verbose: Whether to show the progress of training.
    """

    def __init__(
        self,
        hidden: int | Sequence[int | Layer] = (64, 64),
        *,
        activation: str = "relu",
        dropout: float = 0.0,
        optimizer: str = "adam",
        learning_rate: float = 0.001,
        weight_decay: float = 0.0,
        epochs: int = 100,
        batch: int = 32,
        patience: int = 0,
        options: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.dropout = dropout
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.epochs = epochs
        self.batch = batch
        self.patience = patience
        self.options = options
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _check_training_data(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Array]:
        """A table stays one, if it has one target."""
        if self.__sklearn_is_fitted__():
            delattr(self, "model_")
        if _tables.is_table(X) and y is not None and np.shape(y)[1:] in ((), (1,)):
            check_consistent_length(X, y)
            self._target_name = getattr(y, "name", None)
            y = validate_data(self, y=y, **checks)
            validate_data(self, X, y, skip_check_array=True)
            self._columns = list(X.columns)
            return X, y
        self._columns = []
        X, y = validate_data(self, X, y, dtype=FLOATS, order="C", **checks)
        return X, y

    def _as_target(self, values: Array) -> Any:
        """Under the name that it came with, which a C program then knows it by."""
        import pandas

        name = None if self._target_name in self._columns else self._target_name
        return pandas.Series(values.ravel(), name=name)

    def _new_model(self, output: Layer) -> Model:
        layers: list[Layer] = []
        activation: Any = self.activation
        for item in self.hidden if isinstance(self.hidden, Iterable) else [self.hidden]:
            if isinstance(item, Layer):
                layers.append(item)
                continue
            layers.append(Dense(item, activation=activation))
            if self.dropout:
                layers.append(Dropout(self.dropout))
        seed = self.random_state
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        threads = joblib.effective_n_jobs(self.n_jobs)
        return Model([*layers, output], seed=seed, standardize=True, threads=threads)

    def _train(self, model: Model, data: Data) -> Self:
        names = "optimizer", "learning_rate", "weight_decay", "epochs", "batch", "patience"
        options = {name: getattr(self, name) for name in names} | dict(self.options or {})
        self.history_ = model.fit(data, progress=bool(self.verbose), **options)
        self.n_iter_ = len(self.history_.epoch)
        self.model_ = model
        return self

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self)
        if not self._columns:
            X = validate_data(self, X, reset=False, dtype=FLOATS, order="C")
        else:
            import pandas

            if not _tables.is_table(X):
                X = check_array(X, dtype=None, ensure_all_finite="allow-nan")
            validate_data(self, X, reset=False, skip_check_array=True)
            X = pandas.DataFrame(X).set_axis(self._columns, axis="columns")
        outputs: Array = self.model_.predict(X).astype(np.float64)
        return outputs


class FerruleClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    __doc__ = _Estimator.__doc__

    def _adapt_to_table(self, X: Any, indices: Array, weights: Array | None) -> tuple[Model, Data]:
        """Classes keep their names in the model, unless a table cannot tell those apart."""
        names = [str(label) for label in self.classes_]
        if not _survive_a_table(names):
            names = [str(index) for index in range(len(names))]
        model = self._new_model(Output(loss="cross_entropy"))
        target = self._as_target(np.array(names)[indices]).astype("category")
        data = Data(X, target, sample_weight=weights)
        model.adapt(data)
        self._order = np.array([model.classes.index(name) for name in names])
        return model, data

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains a new model."""
        X, y = self._check_training_data(X, y)
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class; a classifier needs examples of at least two")
        weights = _check_weights(sample_weight, len(y))
        if self._columns:
            return self._train(*self._adapt_to_table(X, indices, weights))
        self._order = np.arange(len(self.classes_))
        model = self._new_model(Output(len(self.classes_), loss="cross_entropy"))
        return self._train(model, Data(X, indices, sample_weight=weights))

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`."""
        probabilities: Array = self._outputs(X)[:, self._order]
        probabilities /= probabilities.sum(axis=1, keepdims=True)  # To 1 in float64 too.
        return probabilities

    def predict(self, X: Any) -> Array:
        """The likeliest of `classes_`."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[likeliest]
        return labels


class FerruleRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    __doc__ = _Estimator.__doc__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains a new model. With several targets, `X` must hold numbers alone."""
        X, y = self._check_training_data(X, y, multi_output=True, y_numeric=True)
        y = check_array(y, ensure_2d=False, dtype=FLOATS, input_name="y")
        self._target_shape = y.shape[1:]
        weights = _check_weights(sample_weight, len(y))
        columns = y.reshape(len(y), -1)
        model = self._new_model(Output(columns.shape[1], loss="squared_error"))
        target = self._as_target(y) if self._columns else columns
        return self._train(model, Data(X, target, sample_weight=weights))

    def predict(self, X: Any) -> Array:
        """Values in the target's own unit."""
        return self._outputs(X).reshape(-1, *self._target_shape)
