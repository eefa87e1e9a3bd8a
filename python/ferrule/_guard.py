"""Keeps the rule of the C API: threads may read a model together, while nothing changes it."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class _Visit:
    writes: bool


class Guard:
    """Admits any number of readers, or one writer, in the order in which they came."""

    def __init__(self) -> None:
        self.reset()
        _guards.add(self)

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._queue: list[_Visit] = []  # Those that are in, and then those that wait.

    def _is_admitted(self, visit: _Visit) -> bool:
        before = self._queue[: self._queue.index(visit)]
        return not before if visit.writes else not any(other.writes for other in before)

    @contextmanager
    def _visiting(self, visit: _Visit) -> Iterator[None]:
        try:
            with self._changed:
                self._queue.append(visit)
                while not self._is_admitted(visit):
                    self._changed.wait()
            yield
        finally:
            with self._changed:
                if visit in self._queue:  # Ctrl-C may have come before it was added.
                    self._queue.remove(visit)
                self._changed.notify_all()

    def reading(self) -> AbstractContextManager[None]:
        return self._visiting(_Visit(writes=False))

    def writing(self) -> AbstractContextManager[None]:
        return self._visiting(_Visit(writes=True))


_guards: weakref.WeakSet[Guard] = weakref.WeakSet()


def _reset_all() -> None:
    """The threads that were in a queue do not exist in a forked child."""
    for guard in _guards:
        guard.reset()


os.register_at_fork(after_in_child=_reset_all)
