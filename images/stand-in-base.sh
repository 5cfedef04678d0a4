#!/usr/bin/env bash
# Make a base image from Debian's packages, for machines that reach no image registry.
#
#   images/stand-in-base.sh [DEBIAN_MIRROR]     needs mmdebstrap; prints the image's name
#
# Like python:3.11-slim-bookworm it has `python` and pip, and no compiler, libgomp or libexpat.
# It must hold nothing that the real base lacks, or a green test could hide a broken image.
set -euo pipefail
image=pinbook/stand-in-base:3.11

if ! docker image inspect "$image" >/dev/null 2>&1; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  chmod a+rx "$scratch"
  # Debian's Python needs libexpat, which the real base lacks. Under another name only it finds it.
  # shellcheck disable=SC2016 # mmdebstrap gives each hook the new root as $1
  hide_expat='cd "$1"/usr/lib/*-linux-gnu && cp -L libexpat.so.1 libpyxml.so.1 && rm libexpat* &&
    sed -i "s/libexpat\.so\.1/libpyxml.so.1/g" libpyxml.so.1 ../../bin/python3.11'
  # Without the first hook, usrmerge would bring all of Perl.
  # shellcheck disable=SC2016
  mmdebstrap --quiet --variant=minbase --hook-dir=/usr/share/mmdebstrap/hooks/merged-usr \
    --include=ca-certificates,netbase,tzdata,python3,python3-pip,python-is-python3 \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='rm -f "$1/etc/mime.types" "$1/etc/apt/sources.list"' \
    --customize-hook="$hide_expat" --customize-hook='chroot "$1" ldconfig' \
    bookworm "$scratch/base.tar" "$@" >&2
  docker import "$scratch/base.tar" "$image" >&2
fi
echo "$image"
