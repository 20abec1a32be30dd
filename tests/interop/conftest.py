"""Runs the programs on both sides, each in a process with a time limit: ADIOS2 hangs on bad files."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TIMEOUT_SECONDS = 120


def run(*command):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="session")
def digest():
    """What openPMD-api sees in a series. It reports on stderr what it skips."""

    def read(series):
        done = run(sys.executable, HERE / "oracle.py", "digest", series)
        assert done.stderr == ""
        return json.loads(done.stdout)

    return read
