"""The installed openPMD-api is the reference that the recorded digests came from."""

import json
from pathlib import Path

DATA = Path(__file__).parent.parent / "data"


def test_the_reference_reproduces_a_recorded_digest(digest):
    case = DATA / "joined_bp5"
    assert digest(case / "data_%T.bp5") == json.loads((case / "expected.json").read_text())
