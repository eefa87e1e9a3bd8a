#!/bin/sh
# Tests the kernels of processors that this one is not. `make test-isas` prepares for this.
#
#     scripts/test_isas.sh [--short]
#
# The short form takes a sample of the small trials, and only the best set of the oldest
# processors.
# shellcheck disable=SC2317 # `check` calls the functions that seem unreachable.
set -eu
cd "$(dirname "$0")/.."
unset FERRULE_ISA

case $* in
--short) short=yes ;;
'') short= ;;
*)
    echo "usage: $0 [--short]" >&2
    exit 2
    ;;
esac

if [ "$(uname -m)" = aarch64 ]; then other=x86_64; else other=aarch64; fi
libraries=$PWD/build/other-libraries
built=build/$other-kernels

build_for_other() {
    # shellcheck disable=SC2086 # A word for each flag.
    cmake -S . -B "$built" -G Ninja --log-level=WARNING --toolchain cmake/debian-cross.cmake \
        -DFERRULE_TRIPLET="$other-linux-gnu" -DCMAKE_C_FLAGS=-O2 -DFERRULE_IO=OFF -DFERRULE_SHARED=OFF \
        -DFERRULE_EXAMPLES=OFF -DFERRULE_TESTS=ON -DFERRULE_KERNELS_ONLY=ON ${CMAKE_FLAGS:-}
    cmake --build "$built" --target backend_kernels
}

# Usage: kernels_on ARCHITECTURE PROCESSOR BEST_SET
kernels_on() {
    forced=${short:+$3}
    if [ "$1" = "$other" ]; then
        set -- "qemu-$1" -cpu "$2" -L "/usr/$1-linux-gnu" \
            -E "LD_LIBRARY_PATH=$libraries/usr/lib/$1-linux-gnu" "$built/tests/backend_kernels"
    else
        set -- "qemu-$1" -cpu "$2" build/dev/tests/backend_kernels
    fi
    FERRULE_ISA=$forced "$@" ${short:+--every 10}
}

# The whole tool must choose the baseline by itself, train with it, and refuse AVX2 in words.
tool_on() {
    set -- qemu-x86_64 -cpu "$1" build/dev/ferrule bench bench/mlp-small.json --batch 2 --seconds 0
    "$@" --json | grep '"isa":"baseline"' &&
        FERRULE_ISA=avx2 "$@" 2>&1 | grep "does not have the instruction set 'avx2'"
}

# Usage: check NAME COMMAND...  The command's output is shown only if it fails.
check() {
    name=$1
    shift
    if output=$("$@" 2>&1); then
        echo "passed: $name"
    else
        printf '%s\nFAILED: %s\n' "$output" "$name"
        return 1
    fi
}

check_x86_64() {
    result=0
    for processor in Nehalem SandyBridge; do # The first has no AVX, and the second no AVX2 or FMA.
        [ "$short$processor" = yesSandyBridge ] ||
            check "kernels on $processor" kernels_on x86_64 "$processor" baseline || result=1
        [ "$other" = x86_64 ] || check "the tool on $processor" tool_on "$processor" || result=1
    done
    [ "$other" != x86_64 ] || check "kernels on Haswell" kernels_on x86_64 Haswell avx2 || result=1
    return "$result"
}

check_the_rest() {
    result=0
    [ "$other" != aarch64 ] || check "kernels on Cortex-A53" kernels_on aarch64 cortex-a53 neon || result=1
    check "16 lanes in plain C" build/dev/tests/portable_kernels ${short:+--every 5} || result=1
    return "$result"
}

build_for_other
cmake --build --preset dev --target portable_kernels

status=0
check_x86_64 &
first=$!
check_the_rest || status=1
wait "$first" || status=1
exit "$status"
