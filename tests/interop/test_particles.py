"""`openpmd select` and histograms, beside NumPy, ADIOS2 and openPMD-viewer."""

import csv
import io
import json
import shutil
import subprocess

import numpy as np
import openpmd_api as api
import pytest
from conftest import HERE, TIMEOUT_SECONDS, run
from openpmd_viewer import OpenPMDTimeSeries


@pytest.fixture
def select(examples, tmp_path):
    def call(*arguments, status=0):
        command = [examples["openpmd"], "select", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return call


def column(text, name, kind=float):
    return [kind(row[name]) for row in csv.DictReader(io.StringIO(text))]


def write(path, iterations, options="{}", blocks=1):
    """Writes scalar records of the species `e`, and `position/x` where a name is `x`."""
    series = api.Series(str(path), api.Access.create, options)
    for index, records in iterations.items():
        iteration = series.write_iterations()[index]
        for name, values in records.items():
            species = iteration.particles["e"]
            component = species["position"]["x"] if name == "x" else species[name]
            component.reset_dataset(api.Dataset(values.dtype, values.shape))
            for number, block in enumerate(np.split(values, blocks)):
                component.store_chunk(block, [number * len(block)], block.shape)
        iteration.close()
    series.close()


IDS = np.array([2**53, 2**53 + 1, 2**64 - 1, 7], np.uint64)


def test_csv_reads_back_to_the_bit(select, tmp_path):
    rng = np.random.default_rng(1)
    doubles = rng.integers(0, 2**64, 30_000, np.uint64).view(np.float64)
    singles = rng.integers(0, 2**32, 30_000, np.uint32).view(np.float32)
    doubles[:5] = singles[:5] = np.inf, -np.inf, np.nan, -0.0, 0.1
    records = {"d": doubles, "s": singles, "id": doubles.view(np.uint64), "=1+2,b": np.ones(30_000, np.int16)}
    write(tmp_path / "run.bp5", {0: records})
    assert select("run.bp5", "e", "--output", "all.csv") == ""
    text = (tmp_path / "all.csv").read_text()
    assert text.startswith('"\'=1+2,b",d,id,s\n1,inf,')
    assert text == select("run.bp5", "e", "--threads", 1)
    np.testing.assert_array_equal(column(text, "d"), doubles)
    np.testing.assert_array_equal(column(text, "s", np.float32), singles)
    assert column(text, "id", int) == records["id"].tolist()


@pytest.mark.parametrize("extension", ["bp4", "bp5"])
def test_the_ranges_of_adios2_cost_no_particle(select, tmp_path, extension):
    """It stores finite bounds that miss values where a block has NaN."""
    rng = np.random.default_rng(2)
    values = rng.random((200, 6))
    values[np.arange(200), rng.integers(0, 6, 200)] = np.nan
    values[np.arange(200), rng.integers(0, 6, 200)] = 100
    records = {"u": values.ravel(), "id": np.arange(1200, dtype=np.uint64)}
    options = '{"adios2": {"engine": {"parameters": {"StatsLevel": "1"}}}}'
    write(tmp_path / f"run.{extension}", {0: records}, options, 200)
    found = select(f"run.{extension}", "e", "--where", "u > 50", "--where", "id >= 603")
    assert column(found, "id", int) == [row for row in np.flatnonzero(values > 50) if row >= 603]


def test_ids_are_tracked_across_iterations(select, tmp_path):
    steps = {1: {"id": IDS, "x": np.arange(4.0)}, 2: {}, 3: {"id": IDS[::-1].copy(), "x": np.arange(4.0)}}
    write(tmp_path / "run_%T.bp5", steps)
    select(".", "e", "-i", 1, "--where", "0 < x < 3", "-o", "beam.csv")
    a, b = IDS[1:3]
    expected = f"iteration,id,x\n1,{a},1.0\n1,{b},2.0\n3,{b},1.0\n3,{a},2.0\n"
    track = ["run_%T.bp5", "e", "--iterations", "0-", "--columns", "id, x", "--ids"]
    assert select(*track, "beam.csv") == expected
    for text in [f"# beam\n{a}\n\n {b} ", f'\ufeffBeam\r\n"x, m";ID\r\n1,5;"{a}"\r\n;\r\n2;{b}\r\n']:
        (tmp_path / "ids").write_text(text, newline="")
        assert select(*track, "ids") == expected
    for text, fault in [
        ("7\n\n9.0072E+15", "line 3"),
        ("1,234", "too many columns"),
        ("id\n-1", "line 2"),
        ("", "no ids"),
    ]:
        (tmp_path / "ids").write_text(text)
        assert fault in select(*track, "ids", status=2)


@pytest.mark.parametrize("output", ["out.csv", "out.bp5", "out_%T.h5"])
def test_nothing_is_replaced_unasked_or_left_half_written(select, examples, tmp_path, output):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    write(tmp_path / "theirs.bp5", {0: {"id": IDS}})
    subprocess.run([examples["openpmd"], "convert", "theirs.bp5", "bad.bp5"], cwd=tmp_path, check=True)
    data = tmp_path / "bad.bp5/data.0"
    data.write_bytes(data.read_bytes().replace(b"\xff" * 8, b"\xfe" * 8))
    before = files()
    assert "checksum" in select("bad.bp5", "e", "-o", output, status=2)
    assert files() == before

    select("theirs.bp5", "e", "-o", output)
    before = files()
    assert "--overwrite" in select("theirs.bp5", "e", "-o", output, status=2)
    assert "checksum" in select("bad.bp5", "e", "-o", output, "--overwrite", status=2)
    assert files() == before
    select("theirs.bp5", "e", "--where", "id < 9", "-o", output, "--overwrite")
    assert files() != before


def test_a_bad_request_is_explained(select, tmp_path):
    write(tmp_path / "run.bp5", {0: {"id": IDS}})
    assert "\n  id >> 3\n      ^\n" in select("run.bp5", "e", "--where", "id >> 3", status=2)
    assert 'no record "uz"; it has: id' in select("run.bp5", "e", "--where", "uz > 3", status=2)
    assert 'no species "ions"; it has: e' in select("run.bp5", "ions", status=2)


def test_histograms_equal_those_of_numpy(examples, tmp_path):
    """Steps of a tenth put many values on an edge, or a rounding error away from one."""
    rng = np.random.default_rng(3)
    u, v, weights = rng.integers(-7, 64, 90_000) * 0.1, rng.normal(size=90_000), rng.random(90_000)
    write(tmp_path / "run.bp5", {0: {"u": u, "v": v, "weighting": weights}}, blocks=2)

    def ours(*columns):
        return json.loads(run(examples["interop-driver"], "histogram", tmp_path / "run.bp5", *columns).stdout)

    sums, *edges = np.histogram2d(u, v, 70, weights=weights)
    assert ours("u", "v") == [[axis.tolist() for axis in edges], sums.ravel().tolist()]
    np.testing.assert_allclose(ours("u")[1], np.histogram(u, 70, weights=weights)[0], rtol=1e-13)


def viewed(folder, species, limits):
    series = OpenPMDTimeSeries(str(folder), backend="openpmd-api")
    last = series.iterations[-1]
    return series.get_particle(["x", "z", "w"], species, iteration=last, select=limits)


def test_selections_and_extracts_of_warpx_agree_with_the_viewer(select, tmp_path, isolated):
    diags = tmp_path / "run"
    shutil.copytree(HERE.parent / "data/mpi4_joined_bp5", diags, ignore=shutil.ignore_patterns("*.json"))
    x, _, _ = isolated(viewed, diags, "electrons", None)
    limit = float(np.mean(x))
    expected = isolated(viewed, diags, "electrons", {"x": [limit, None]})
    assert 0 < len(expected[0]) < len(x)
    where = [diags, "electrons", "--si", "--where", f"position/x > {limit!r}"]
    text = select(*where)
    np.testing.assert_array_equal(
        [column(text, name) for name in ("position/x", "position/z", "weighting")], expected
    )
    select(*where, "-o", "beam/run_%T.bp5")
    np.testing.assert_array_equal(isolated(viewed, tmp_path / "beam", "electrons", None), expected)
