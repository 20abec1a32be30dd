"""Scripts and clients of openPMD-api give the same on this package."""

import json
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
ORACLE = HERE.parents[2] / "tests/interop/oracle.py"
MODULES = OURS, THEIRS = "openpmd", "openpmd_api"


@pytest.mark.parametrize("name", ["run_%T.bp5", "run.h5"])
def test_a_script_writes_and_reads_the_same(run_on, tmp_path, name):
    for module in MODULES:
        run_on(module, HERE / "scripts/write.py", tmp_path / module / name)
    for a, b in MODULES, reversed(MODULES):
        assert run_on(THEIRS, ORACLE, "same", tmp_path / a / name, tmp_path / b / name).startswith("0 diff")
    ours, theirs = (
        json.loads(run_on(module, ORACLE, "digest", tmp_path / THEIRS / name)) for module in MODULES
    )
    assert ours.keys() == theirs.keys()
    for path, node in theirs.items():
        assert ours[path].get("sha256") == node.get("sha256"), path
        assert ours[path]["attributes"].keys() == node["attributes"].keys(), path


def test_the_viewer_and_lasy_run_unmodified(run_on, tmp_path):
    run_on(THEIRS, HERE / "scripts/write.py", tmp_path / "diags/run_%T.bp5")
    for module in MODULES:
        run_on(module, HERE / "scripts/clients.py", tmp_path / "diags", tmp_path / module)
    ours, theirs = (np.load(tmp_path / module / "arrays.npz") for module in MODULES)
    for name, expected in theirs.items():
        assert np.any(expected)
        np.testing.assert_array_equal(ours[name], expected, name, strict=True)
    ours, theirs = (
        json.loads(run_on(THEIRS, ORACLE, "digest", tmp_path / module / "laser_00000.h5"))
        for module in MODULES
    )
    envelope = "/data/0/meshes/laserEnvelope"
    # openPMD-api stores this one as long double.
    theirs[envelope]["attributes"]["position"]["type"] = "float64"
    assert ours[envelope] == theirs[envelope]
