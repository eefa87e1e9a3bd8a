import faulthandler
from collections.abc import Iterator

import pytest


@pytest.fixture(autouse=True)
def _end_a_hang() -> Iterator[None]:
    """Several tests would wait for ever if they failed. This watchdog needs no GIL."""
    faulthandler.dump_traceback_later(300, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()
