"""The library's contexts, which hold its threads."""

import functools
from collections.abc import Mapping

from ferrule._library import Handle, call, library
from ferrule._text import option_text

OPTIONS = ("threads", "backend", "isa", "winograd", "device", "tf32", "replay")


def split_options(options: Mapping[str, object]) -> tuple[bytes, dict[str, object]]:
    """The text of those that are for a context, and the others."""
    own = {name: options[name] for name in OPTIONS if name in options}
    others = {name: value for name, value in options.items() if name not in OPTIONS}
    return option_text({"threads": 0} | own), others


def new_context(options: bytes) -> Handle:
    context = Handle("context")
    call("context_new", context.out, options)
    library.ferrule_python_queue_log(context)
    return context


@functools.lru_cache(maxsize=8)
def shared_context(options: bytes = b"") -> Handle:
    """One for all that ask alike, so that a hundred models do not have a hundred thread pools."""
    return new_context(options)
