#!/bin/sh
# Installs whichever Debian or Ubuntu packages are missing from the named groups.
#
#     scripts/install.sh GROUP...
set -eu

# Of x86-64 and AArch64, that which this machine is not.
if [ "$(uname -m)" = aarch64 ]; then
    other_compiler=gcc-x86-64-linux-gnu other=amd64
else
    other_compiler=gcc-aarch64-linux-gnu other=arm64
fi

packages_of() {
    case $1 in
    build) echo gcc libc6-dev make cmake ninja-build pkg-config \
        libjansson-dev libxxhash-dev zlib1g-dev libzip-dev libjpeg-dev libspng-dev \
        libhdf5-dev libprotobuf-c-dev protobuf-c-compiler ;;
    demo) echo dataset-fashion-mnist ;;
    cmocka) echo libcmocka-dev ;;
    test) echo libcmocka-dev libonnx-testdata locales groff-base zsh dataset-fashion-mnist ;;
    mpi) echo libopenmpi-dev openmpi-bin iproute2 ;; # The last is for the tests.
    accuracy) echo python3 ;;
    peers) command -v micromamba >/dev/null || echo python3 python3-venv ;;
    python) echo python3 python3-venv git ;;
    browser) command -v chromium-browser >/dev/null || echo chromium ;;
    bench) echo time g++ python3-dev ;; # torch.compile builds C++ extensions.
    emulation) echo qemu-user "$other_compiler" "libc6-dev-$other-cross" ;;
    arm32) echo qemu-user gcc-arm-linux-gnueabihf libc6-dev-armhf-cross ;;
    clang) echo clang-14 ;;
    package) echo dpkg-dev file ;;
    consumers) echo git g++ clang-14 ;;
    abi) echo python3 abigail-tools ;;
    bare) echo git debootstrap ;;
    fuzz) echo clang-14 libclang-rt-14-dev llvm-14 ;; # The last names the lines of a trace.
    lint) echo clang-format-14 clang-tidy-14 shellcheck abigail-tools ;;
    *)
        echo "$0: there is no group '$1'; packages_of, in this script, lists them" >&2
        return 2
        ;;
    esac
}

is_installed() {
    [ "$(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | head -n 1)" = installed ]
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "There is no sudo here. As root, run: apt-get install$missing" >&2
        exit 1
    fi
}

# Another architecture's libraries are only unpacked, with package lists of their own. To install
# them would add an architecture to the whole machine, and tie its C library's version to that one's.
unpack_libraries() (
    architecture=$1
    folder=$(cd "$(dirname "$0")/.." && pwd)/build/other-libraries
    [ ! -e "$folder/has-$architecture" ] || exit 0
    echo "Unpacking Jansson and cmocka for $architecture into $folder" >&2
    rm -rf "$folder/work"
    mkdir -p "$folder/work/lists/partial"
    cd "$folder/work"
    : >status
    set -- -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" \
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::State::status=$PWD/status" -o "Dir::Cache=$PWD" \
        -o "APT::Sandbox::User=$(id -un)"
    apt-get "$@" update || echo "Going on with the package lists that came." >&2
    if ! apt-get "$@" download libjansson4 libjansson-dev libcmocka0 libcmocka-dev; then
        echo "apt's sources must have packages for $architecture. On Ubuntu, add those that do." >&2
        exit 1
    fi
    for package in *.deb; do dpkg-deb --extract "$package" ..; done
    cp /usr/include/xxhash.h ../usr/include
    touch "../has-$architecture"
    rm -rf "$folder/work"
)

wanted=
for group in "$@"; do
    wanted="$wanted $(packages_of "$group")"
done

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed for you. If the next step fails," >&2
    echo "install your system's equivalents of:$wanted" >&2
    exit 0
fi

missing=
for package in $wanted; do
    case "$missing " in *" $package "*) continue ;; esac
    is_installed "$package" || missing="$missing $package"
done

if [ -n "$missing" ]; then
    echo "Installing with apt-get:$missing" >&2
    # One unreachable source makes the update fail, though the packages may come from another.
    as_root apt-get update -qq || echo "Going on with the package lists as they are." >&2
    # shellcheck disable=SC2086 # A word for each package.
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
fi
case " $* " in *" emulation "*) unpack_libraries "$other" ;; esac
case " $* " in *" arm32 "*) unpack_libraries armhf ;; esac
