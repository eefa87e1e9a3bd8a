#!/bin/sh
# Checks the source, or formats it. `make lint` and `make format` install what this needs.
#
#     scripts/lint.sh check [--short] | format
#
# The short form spares clang-tidy and mypy what they have passed before: see scripts/tidy.py.
set -eu
cd "$(dirname "$0")/.."

# Each release of these formats and warns a little differently.
clang_format=${CLANG_FORMAT:-clang-format-14}
clang_tidy=${CLANG_TIDY:-clang-tidy-14}

on_c_files() {
    find include src cli python examples bench tests \( -name '*.[ch]' -o -name '*.cu' \) -exec "$@" {} +
}

python() {
    scripts/peers.sh python "$@"
}

case ${1:-} in
check)
    set -x
    on_c_files "$clang_format" --dry-run --Werror
    shellcheck scripts/*.sh tests/*/*.sh .ci/run
    python -m ruff format --check --quiet
    python -m ruff check --quiet
    if [ "${2:-}" = --short ] && git diff --quiet "$(cat .ci/tidied)" -- 'bench/*.py' 'tests/model/*.py'; then
        python -m mypy python/*.py scripts tests/accuracy # The others import PyTorch, which is slow to read.
    else
        python -m mypy
    fi
    python -m mypy build/dev/python/ferrule tests/python bench/fit.py
    python -m pytest --quiet tests/scripts
    python scripts/check_includes.py
    python scripts/tidy.py "$clang_tidy" build/dev ${2:+"$2"}
    ;;
format)
    on_c_files "$clang_format" -i
    python -m ruff check --quiet --select I --fix
    python -m ruff format --quiet
    ;;
*)
    echo "usage: $0 check [--short] | format" >&2
    exit 2
    ;;
esac
