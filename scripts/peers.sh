#!/bin/sh
# Runs a command in the Python environment that holds the peers and the Python linters, first making
# that environment if need be.
#
#     scripts/peers.sh COMMAND [ARGUMENT...]
#
# It is kept in ${XDG_CACHE_HOME:-~/.cache}/ferrule. Set FERRULE_PEERS to use one of your own.
set -eu

# The linters are pinned, because each release finds new faults.
tools="keras numpy pandas safetensors scipy scikit-learn tensorboard h5py onnx onnxscript timm
    pytest ruff==0.16.9 mypy==1.20.0"

from_conda_forge() {
    # shellcheck disable=SC2086 # A word for each package.
    micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge \
        python=3.12 pytorch-cpu 'jaxlib=*=cpu*' 'onnxruntime=*=*cpu' 'torchvision=*=cpu*' \
        jax python-xxhash $tools
}

from_pypi() {
    python3 -m venv "$1"
    # shellcheck disable=SC2086 # A word for each package.
    "$1/bin/python" -m pip install --quiet torch onnxruntime jax xxhash $tools
}

if [ -n "${FERRULE_PEERS:-}" ]; then
    prefix=$FERRULE_PEERS
    if [ ! -x "$prefix/bin/python" ]; then
        echo "FERRULE_PEERS is '$prefix', which has no bin/python; correct it or unset it" >&2
        exit 1
    fi
else
    # Named after this script's contents, so that a change to the packages makes a new one.
    prefix=${XDG_CACHE_HOME:-$HOME/.cache}/ferrule/peers-$(cksum <"$0" | cut -d ' ' -f 1)
    if [ ! -e "$prefix/complete" ]; then
        echo "Installing PyTorch, JAX, Keras and the Python tools in $prefix (some gigabytes)" >&2
        rm -rf "$prefix"
        mkdir -p "${prefix%/*}"
        # conda-forge has builds without CUDA, which are several times smaller.
        if command -v micromamba >/dev/null; then
            from_conda_forge "$prefix" >&2
        else
            from_pypi "$prefix" >&2
        fi
        touch "$prefix/complete"
    fi
fi

PATH=$prefix/bin:$PATH exec "$@"
