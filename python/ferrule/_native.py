"""A model of the library, made safe for any thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ferrule._guard import Guard, Visit
from ferrule._library import Handle, call, report


class NativeModel:
    """The handle, and what has been derived from it since it last changed."""

    def __init__(self, context: Handle) -> None:
        self.handle = Handle("model", context)
        self._guard = Guard()
        self._forget()

    def _forget(self) -> Handle:
        self._description: dict[str, Any] | None = None
        self._output_names: list[str] | None = None
        self._idle_predictors: list[Handle] = []
        return self.handle

    def reading(self) -> Visit[Handle]:
        return Visit(self._guard, lambda: self.handle, writes=False)

    def writing(self) -> Visit[Handle]:
        return Visit(self._guard, self._forget, writes=True)

    # The rest are for a caller that is reading.

    @property
    def description(self) -> dict[str, Any]:
        if self._description is None:
            self._description = report("model_describe", self.handle)
        return self._description

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of the arithmetic."""
        return np.dtype(np.float64 if self.description["dtype"] == "float64" else np.float32)

    @property
    def output_names(self) -> list[str]:
        if self._output_names is None:
            summary = report("model_summarize", self.handle, b"batch=1, memory_limit=0")
            self._output_names = [output["name"] for output in summary["outputs"]]
        return self._output_names

    @contextmanager
    def predictor(self) -> Iterator[Handle]:
        """Lends one that no other thread has. Planning takes longer than most predictions."""
        try:
            predictor = self._idle_predictors.pop()
        except IndexError:
            predictor = Handle("predictor", self.handle)
            call("predictor_new", predictor.out, self.handle, b"trim=false")
        yield predictor
        self._idle_predictors.append(predictor)
