#!/bin/sh
# Uses Ferrule from outside the checkout, in each way that docs/install.md gives.
# `make test-packages` prepares for this.
#
#     tests/packages/check.sh BUILD_FOLDER [--system]
#
# The Debian packages are unpacked in a temporary folder. With --system, which takes root, they are
# installed on this machine and then removed.
# shellcheck disable=SC2046 # pkg-config gives a word for each flag.
set -eu

case $#:${2:-} in
1: | 2:--system) system=${2:-} ;;
*)
    echo "usage: $0 BUILD_FOLDER [--system]" >&2
    exit 2
    ;;
esac
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$(cd "$1" && pwd)
work=$(mktemp -d)
installed=
# shellcheck disable=SC2086 # A word for each package.
trap '[ -z "$installed" ] || dpkg --purge $installed >/dev/null; rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
cd "$work"

MOST_BYTES=1500000
STRICT="-Wall -Wextra -Wpedantic -Werror"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# The command's output is shown only if it fails.
quietly() {
    "$@" >"$work/log" 2>&1 || fail "$* said: $(cat "$work/log")"
}

# Usage: near PRICE COMMAND...  The command's last line must be within 1 of PRICE.
near() {
    wanted=$1
    shift
    "$@" >answer
    tail -n 1 answer | awk -v wanted="$wanted" '{ ok = ($1 - wanted) ^ 2 < 1 } END { exit !ok }' ||
        fail "$* gave $(cat answer), not about $wanted"
}

# Runs the two programs in a folder. A far parcel of weight 10 costs 19, and then 24.
programs_learn() {
    rm -f parcels.safetensors
    near 19 "$1/table"
    near 24 "$1/device"
}

is_linked_to_shared() {
    readelf --dynamic "$1" | grep -q 'NEEDED.*\[libferrule\.so\.[0-9]*\]'
}

install_package() {
    quietly cpack --config "$build/CPackConfig.cmake" -B package
    if [ -n "$system" ]; then
        ! dpkg-query --status ferrule >/dev/null 2>&1 ||
            fail "a package named ferrule is installed; remove it, or leave out --system"
        installed=$(for package in package/*.deb; do dpkg-deb --field "$package" Package; done)
        prefix=/usr
        quietly dpkg --install package/*.deb
    else
        quietly apt-get install --simulate --no-install-recommends ./package/*.deb
        for package in package/*.deb; do dpkg-deb --extract "$package" unpacked; done
        prefix=$work/unpacked/usr
        export CMAKE_PREFIX_PATH="$prefix"
        LD_LIBRARY_PATH=$(dirname "$(find "$prefix" -name libferrule.so)")
        export LD_LIBRARY_PATH PKG_CONFIG_PATH="$LD_LIBRARY_PATH/pkgconfig"
    fi
    libraries=$(pkg-config --variable=libdir ferrule)
    dpkg-deb --contents package/ferrule_*.deb >contents
    for file in man/man1/ferrule.1 completions/ferrule vendor-completions/_ferrule \
        doc/ferrule/copyright doc/ferrule/docs/first-steps.md; do
        grep -q "/$file\$" contents || fail "the package lacks $file"
    done
    ! dpkg-deb --field package/ferrule_*.deb Depends | grep -i 'mpi\|cuda' ||
        fail "the main package depends on what only a module needs"
}

the_tool_learns() {
    quietly "$prefix/bin/ferrule" train --data parcels.csv --target price
    printf 'weight,zone\n10,far\n' >new.csv
    near 19 "$prefix/bin/ferrule" predict model.safetensors --data new.csv
}

pkg_config_links() {
    mkdir by-hand
    cc table.c $(pkg-config --cflags --libs ferrule-io) -o by-hand/table
    cc device.c $(pkg-config --cflags --libs ferrule) -o by-hand/device
    is_linked_to_shared by-hand/table || fail "pkg-config did not give the shared library"
    programs_learn by-hand
}

# Usage: cmake_builds PROJECT FOLDER FLAG...
cmake_builds() {
    project=$1 folder=$2
    shift 2
    mkdir "$folder"
    cp "$root/tests/packages/$project/CMakeLists.txt" table.c device.c "$folder"
    quietly cmake -S "$folder" -B "$folder/build" -G Ninja "$@"
    quietly cmake --build "$folder/build"
    programs_learn "$folder/build"
}

cmake_finds_either_kind() {
    cmake_builds found shared
    is_linked_to_shared shared/build/table || fail "find_package did not give the shared library"
    cmake_builds found static -Dferrule_USE_STATIC_LIBS=ON
    ! is_linked_to_shared static/build/table || fail "find_package did not give the static library"
}

# The repository holds the files as they are now, committed or not. The build is unoptimised, to be
# quick, and by Clang, which no other short check uses.
cmake_fetches_from_git() {
    git init --quiet --bare --initial-branch=main ferrule.git
    set -- git -C "$root" --git-dir="$work/ferrule.git" --work-tree="$root" \
        -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false
    "$@" add --all
    "$@" commit --quiet --message=Snapshot
    cmake_builds fetched fetched "-DFERRULE_URL=file://$work/ferrule.git" \
        -DCMAKE_C_COMPILER=clang-14 -DCMAKE_C_FLAGS=-O0 -DFERRULE_WERROR=ON
}

# shellcheck disable=SC2086 # A word for each flag.
headers_suit_c99_and_cxx() {
    for header in "$prefix"/include/ferrule/*.h; do
        # Those that ferrule.h leaves out need another library's headers.
        name=ferrule/${header##*/}
        grep -q "<$name>" "$prefix/include/ferrule/ferrule.h" || continue
        echo "#include <$name>" >alone.c
        cc -std=c99 $STRICT $(pkg-config --cflags ferrule) -fsyntax-only alone.c
        c++ -std=c++11 $STRICT $(pkg-config --cflags ferrule) -fsyntax-only -x c++ alone.c
    done
    for compiler in "cc -std=c99" "c++ -std=c++11 -x c++"; do
        $compiler $STRICT "$root/examples/xor.c" $(pkg-config --cflags --libs ferrule) -o xor
        quietly ./xor
    done
}

# The one exception is the table through which modules reach the core: see cmake/Bridge.cmake.
exports_are_the_declared_functions() {
    headers=$(sed -n 's/^#include <\(.*\)>/\1/p' "$prefix/include/ferrule/ferrule.h")
    [ ! -e "$libraries/libferrule_mpi.so" ] || headers="$headers ferrule/mpi.h"
    for header in $headers; do cat "$prefix/include/$header"; done | grep -v '^ *\(//\|#\)' |
        tr '\n;' ' \n' | sed -n 's/.*FERRULE_API[^(]*[ *]\(ferrule_[a-z0-9_]*\)(.*/\1/p' | sort >declared
    find "$libraries" -maxdepth 1 -name 'libferrule*.so' -type l -exec nm -D --defined-only {} \; |
        awk '$3 !~ /^ferrule_bridge_/ { print $3 }' | sort >exported
    grep -qx ferrule_model_fit exported || fail "nm found no exports"
    diff declared exported || fail "the headers (<) and the libraries (>) disagree"
}

a_static_program_is_small() {
    set -- cc -Os -s -Wl,--gc-sections,--fatal-warnings device.c
    "$@" -static $(pkg-config --static --cflags --libs ferrule) -o whole
    "$@" -no-pie $(pkg-config --cflags --libs-only-L ferrule) -l:libferrule.a -l:libjansson.a \
        -lpthread -lm -o small
    near 24 ./small
    near 24 ./whole
    bytes=$(wc -c <small)
    echo "examples/device.c takes $bytes bytes, or $(wc -c <whole) with the C library"
    [ "$bytes" -lt "$MOST_BYTES" ] || fail "that is not under $MOST_BYTES"
}

cp "$root/examples/table.c" "$root/examples/device.c" .
awk -f "$root/examples/parcels.awk" >parcels.csv
for check in install_package the_tool_learns pkg_config_links cmake_finds_either_kind \
    headers_suit_c99_and_cxx exports_are_the_declared_functions a_static_program_is_small \
    cmake_fetches_from_git; do
    "$check"
    echo "passed: $check"
done
