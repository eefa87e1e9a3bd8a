"""Train a neural network in Python, and run the very same model in a C program.

model = ferrule.Model([layers.Dense(64, activation="relu"), layers.Output()])
model.fit(table, target="species", epochs=50)
model.save("penguins.safetensors")
"""

from typing import TYPE_CHECKING

# First, because it explains a package that has not been built.
from ferrule._library import library as _c  # isort: split

from ferrule import layers, ops
from ferrule.callbacks import Callback, History, Run
from ferrule.custom import CustomLayer, CustomLoss
from ferrule.data import Data
from ferrule.errors import (
    DataError,
    FerruleError,
    FerruleWarning,
    FileError,
    FormatError,
    NumericError,
    OptionError,
    OutOfMemoryError,
    ShapeError,
    UsageError,
)
from ferrule.expression import Value
from ferrule.graph import Input, Layer, Node
from ferrule.model import Model, ModelOptions
from ferrule.options import TrainingOptions
from ferrule.prediction import Stepper

__version__: str = _c.ferrule_version().decode()

load = Model.load

__all__ = [
    "Callback", "CustomLayer", "CustomLoss", "Data", "DataError", "FerruleError", "FerruleWarning",
    "FileError", "FormatError", "History", "Input", "Layer", "Model", "ModelOptions", "Node",
    "NumericError", "OptionError", "OutOfMemoryError", "Run", "ShapeError", "Stepper",
    "TrainingOptions", "UsageError", "Value", "layers", "load", "ops",
]  # fmt: skip

# The estimators need scikit-learn, which is optional and slow to import.
if TYPE_CHECKING:
    from ferrule.estimators import FerruleClassifier as FerruleClassifier
    from ferrule.estimators import FerruleRegressor as FerruleRegressor
else:

    def __getattr__(name: str) -> object:
        if name not in ("FerruleClassifier", "FerruleRegressor"):
            raise AttributeError(f"module 'ferrule' has no attribute '{name}'")
        try:
            from ferrule import estimators
        except ImportError as error:
            raise ImportError(f"{name} needs `pip install 'scikit-learn>=1.6'`") from error
        return getattr(estimators, name)
