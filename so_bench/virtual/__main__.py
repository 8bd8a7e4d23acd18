"""`python -m so_bench.virtual` is another name for `so-bench virtual`."""

import runpy
import sys

sys.argv.insert(1, "virtual")
runpy.run_module("so_bench.cli.main", run_name="__main__")
