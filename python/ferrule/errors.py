"""The exceptions, one for each of the library's kinds of failure, and its warning."""


class FerruleError(Exception):
    """Any failure of the library. The message gives the cause and, where there is one, the fix."""


class OutOfMemoryError(FerruleError, MemoryError):
    """Memory was refused, or a size is too large to ask for."""


class UsageError(FerruleError, RuntimeError):
    """A wrong argument, or a call at the wrong time."""


class OptionError(FerruleError, ValueError):
    """An unknown option or layer type, or a bad value for one."""


class ShapeError(FerruleError, ValueError):
    """Shapes that do not fit together."""


class DataError(FerruleError, ValueError):
    """A bad cell, label or array."""


class FormatError(FerruleError, ValueError):
    """A file that is damaged, or is not what it should be."""


class FileError(FerruleError, OSError):
    """The operating system refused a file or a thread."""


class NumericError(FerruleError, ArithmeticError):
    """Training reached NaN or infinity."""


class FerruleWarning(UserWarning):
    """Something that you may want to correct, such as a category that training never saw."""
