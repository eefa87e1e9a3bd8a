"""What ctypes is told must be what the headers say, since nothing else would check it."""

import ctypes
import re
import sys

import pytest

import ferrule
from ferrule import _library
from samples import BUILD, SOURCE, run

HEADERS = "".join(
    re.sub(r"//.*", "", path.read_text())
    for path in [*SOURCE.glob("include/ferrule/*.h"), SOURCE / "python/glue.h"]
)
C_TYPES = {
    "void": None,
    "bool": ctypes.c_bool,
    "double": ctypes.c_double,
    "int64_t": ctypes.c_int64,
    "size_t": ctypes.c_size_t,
    "ferrule_status": ctypes.c_int,
    "ferrule_dtype": ctypes.c_int,
    "ferrule_shape": _library.Shape,
    "ferrule_value": _library.ValueId,
}


def ctype_of(declared: str) -> object:
    if re.fullmatch(r"const char \*\w*", declared):
        return ctypes.c_char_p
    return ctypes.c_void_p if "*" in declared else C_TYPES[declared.split()[0]]


def test_prototypes() -> None:
    for name, prototype in _library.PROTOTYPES.items():
        found = re.search(rf"FERRULE_API ([\w *]+)\bferrule_{name}\(([^)]*)\)", HEADERS)
        assert found, name
        parameters = [" ".join(each.split()) for each in found[2].split(",")]
        declared = [found[1], *(each for each in parameters if each not in ("void", "..."))]
        assert prototype == [ctype_of(each) for each in declared], name


def test_constants() -> None:
    found = re.findall(r"\bFERRULE_(\w+) (?:= |\()?(-?\d+)\b", HEADERS)
    numbers = {name: int(number) for name, number in found}
    assert [numbers[name.upper()] for name in _library.DTYPES] == [*range(len(_library.DTYPES))]
    assert {number for name, number in numbers.items() if name[:2] == "E_"} == {*_library.ERRORS}
    for name in "MAX_RANK", "FREE", "LOG_WARNING":
        assert getattr(_library, name) == numbers[name]
    assert numbers["PYTHON_MOST_EPOCHS"] == _library.MOST_EPOCHS


def test_version() -> None:
    assert ferrule.__version__ in run(BUILD / "ferrule", "--version").decode().split()


def test_only_numpy_is_needed() -> None:
    program = """if True:
        import sys
        sys.modules.update(pandas=None, sklearn=None, joblib=None)
        import ferrule
        ferrule.Model([ferrule.layers.Output()]).fit([[0.0], [1.0]], [0.5, 1.5])
        try:
            ferrule.FerruleClassifier
        except ImportError as error:
            print(error)
    """
    assert b"pip install 'scikit-learn" in run(sys.executable, "-c", program)


def test_an_unbuilt_package_says_so() -> None:
    program = f"import sys; sys.path.insert(0, {str(SOURCE / 'python')!r}); import ferrule"
    with pytest.raises(AssertionError, match="has not been built; run `pip install"):
        run(sys.executable, "-c", program)
