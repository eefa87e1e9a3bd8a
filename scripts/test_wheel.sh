#!/bin/sh
# Installs the Python package as its users do, from a git URL and from a wheel, each into a new
# virtual environment outside the checkout. There it must train and predict on a table.
#
#     scripts/test_wheel.sh [--short]
#
# The short form compiles without optimisation.
set -eu
source=$(cd "$(dirname "$0")/.." && pwd)

case ${1:-} in
--short) export SKBUILD_CMAKE_BUILD_TYPE=None CFLAGS=-O0 ;;
"") ;;
*)
    echo "usage: $0 [--short]" >&2
    exit 2
    ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

# A repository of the working tree, so that what is not yet committed is tried too.
git init --quiet --bare repository
snapshot() {
    git --git-dir="$work/repository" --work-tree="$source" -c user.name=test \
        -c user.email=test@invalid -c commit.gpgsign=false -c core.hooksPath=/dev/null "$@"
}
snapshot add --all
snapshot commit --quiet --message "The working tree"
url=git+file://$work/repository@$(snapshot rev-parse HEAD)

# One pip serves both environments. It keeps the wheel that it builds from a commit.
python3 -m venv installer
pip() {
    installer/bin/pip --quiet --disable-pip-version-check --cache-dir "$work/cache" "$@"
}

try() {
    python3 -m venv --without-pip "$1"
    pip --python "$1/bin/python" install --no-compile "$2"
    mkdir "$1/work"
    (cd "$1/work" && PATH=$work/$1/bin python -I "$source/tests/python/installed.py")
}

try from-git "$url"
wheel=$(find cache/wheels -name 'ferrule-*-manylinux*.whl')
try from-wheel "$wheel"

# As with `pip install --user`, the package is then not where its Python keeps others.
pip install --no-compile --no-deps --target elsewhere "$wheel"
PYTHONPATH=elsewhere elsewhere/bin/ferrule --version
