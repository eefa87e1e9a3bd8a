#!/bin/sh
# Runs the README's two commands on the last commit, in a minimal Debian that has only git and make.
# `make test-bare` prepares for this. It takes root, and about 3 GB in TMPDIR.
#
#     scripts/test_bare.sh [SUITE [MIRROR]]
set -eu
cd "$(dirname "$0")/.."

if [ "$(id -u)" -ne 0 ]; then
    echo "$0: debootstrap and chroot need root; run this with sudo" >&2
    exit 1
fi

# The first block of commands in the README, so that it is they that are tried.
commands=$(awk '/^```sh$/ { inside = 1; next } inside && /^```$/ { exit } inside' README.md)
bare=$(mktemp -d)
trap 'rm -rf --one-file-system "$bare"' EXIT
trap 'exit 1' HUP INT TERM
chmod 755 "$bare"

debootstrap --variant=minbase --include=git,make "${1:-bookworm}" "$bare" ${2:+"$2"}
git clone --quiet --no-hardlinks . "$bare/root/ferrule"

# The mounts are in a namespace of their own, so they end with it.
# shellcheck disable=SC2016 # The inner shells expand these.
unshare --mount sh -ec '
    mount -t proc proc "$1/proc"
    mount -t devpts -o newinstance,ptmxmode=666 devpts "$1/dev/pts"
    exec chroot "$1" env -i HOME=/root PATH=/usr/sbin:/usr/bin ${http_proxy:+"http_proxy=$http_proxy"} \
        sh -exc "cd /root/ferrule; $2"' sh "$bare" "$commands"
echo "passed: the README's commands, in a minimal ${1:-bookworm}"
