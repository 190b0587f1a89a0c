#!/bin/sh
# Compile the numba functions into the folder $1, by replaying a small simulated outbreak.
set -eu
export NUMBA_CACHE_DIR="$1"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
socioscope simulate --length 4d --posts-per-hour 100 --ill 0.3 --outbreak flu:TX,OK:3d:1d:20 -o "$scratch/posts.jsonl"
socioscope replay "$scratch/posts.jsonl" --window 1h --watch smoke=smoke --state "$scratch/state"
