#!/bin/sh
# Installs whichever Debian or Ubuntu packages are missing from the named groups.
#
#     scripts/install.sh GROUP...
set -eu

packages_of() {
    case $1 in
    build) echo gcc libc6-dev make cmake ninja-build pkg-config \
        libjansson-dev libxxhash-dev zlib1g-dev libzip-dev libjpeg-dev libspng-dev \
        libhdf5-dev libprotobuf-c-dev protobuf-c-compiler ;;
    demo) echo dataset-fashion-mnist ;;
    test) echo libcmocka-dev libonnx-testdata locales dataset-fashion-mnist ;;
    accuracy) echo python3 ;;
    peers) command -v micromamba >/dev/null || echo python3 python3-venv ;;
    browser) command -v chromium-browser >/dev/null || echo chromium ;;
    bench) echo g++ python3-dev ;; # torch.compile builds C++ extensions.
    lint) echo clang-format-14 clang-tidy-14 shellcheck ;;
    *)
        echo "$0: there is no group '$1'; choose build, demo, test, accuracy, peers, browser, bench or lint" >&2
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
[ -n "$missing" ] || exit 0

echo "Installing with apt-get:$missing" >&2
# One unreachable source makes the update fail, though the packages may come from another.
as_root apt-get update -qq || echo "Going on with the package lists as they are." >&2
# shellcheck disable=SC2086 # A word for each package.
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
