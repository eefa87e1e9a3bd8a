"""Keeps the rule of the C API: threads may read a model together, while nothing changes it."""

from __future__ import annotations

import operator
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")


class Guard:
    """Admits any number of readers, or one writer, in the order in which they came."""

    def __init__(self) -> None:
        self.reset()
        _guards.add(self)

    def reset(self) -> None:
        self._queue: list[tuple[threading.Lock, bool]] = []

    def wait_for_turn(self, held: threading.Lock, writes: bool) -> None:
        """The visit lasts until `held` is released."""
        self._queue.append((held, writes))
        for other, other_writes in self._queue.copy():
            if other is held:
                return
            if not other.locked():
                with suppress(ValueError):  # Another thread has removed it.
                    self._queue.remove((other, other_writes))
            elif writes or other_writes:
                # As one call, so that Ctrl-C cannot come between the two.
                list(map(operator.methodcaller("__call__"), (other.acquire, other.release)))


class Visit(Generic[T]):
    """For one `with` statement, which gets what `admit` returns."""

    def __init__(self, guard: Guard, admit: Callable[[], T], *, writes: bool) -> None:
        self._guard, self._admit, self._writes = guard, admit, writes
        self._held = threading.Lock()

    def __enter__(self) -> T:
        self._held.acquire()
        try:
            self._guard.wait_for_turn(self._held, self._writes)
            return self._admit()
        except BaseException:
            self._held.release()
            raise

    @property
    def __exit__(self) -> Callable[..., None]:
        """The lock's own, which is in C. Ctrl-C could end one in Python before its first line."""
        return self._held.__exit__


_guards: weakref.WeakSet[Guard] = weakref.WeakSet()


def _reset_all() -> None:
    """The threads that were in a queue do not exist in a forked child."""
    for guard in _guards:
        guard.reset()


os.register_at_fork(after_in_child=_reset_all)
