#!/bin/sh
# Tests Skiff on a GPU, and times it beside PyTorch. bench/gpu/pack copies this into a kit, as "run".
# PYTHON names the interpreter that has PyTorch and transformers. --help lists the options.
set -eu

kit=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
# Unlike -m, this puts the kit before the current folder, which may be a checkout with a bench of its own.
exec "${PYTHON:-python3}" -c '
import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module("bench.gpu", run_name="__main__")' "$kit" "$@"
