"""Usage: run_on.py MODULE SCRIPT [ARGUMENTS]. Runs a script with MODULE in the place of `openpmd_api`."""

import importlib
import runpy
import sys

sys.modules["openpmd_api"] = importlib.import_module(sys.argv[1])
del sys.argv[:2]
runpy.run_path(sys.argv[0], run_name="__main__")
