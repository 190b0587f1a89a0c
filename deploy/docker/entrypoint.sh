#!/bin/sh
# numba ignores a cache that it cannot write to, so the image's compiled code is copied to where it can.
set -eu
mkdir -p "$NUMBA_CACHE_DIR"
cp -R "$(dirname "$0")/../compiled/." "$NUMBA_CACHE_DIR"
exec socioscope "$@"
