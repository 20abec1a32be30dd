"""Holds our JSON to the schemas, and the standard's schema to `openpmd validate`."""

import copy
import json
import subprocess
from pathlib import Path

import pytest
from conftest import run
from jsonschema import Draft202012Validator

SCHEMAS = Path(__file__).parents[2] / "schemas"


def schema(name):
    content = json.loads((SCHEMAS / f"{name}.schema.json").read_text())
    Draft202012Validator.check_schema(content)
    return Draft202012Validator(content)


@pytest.fixture
def document(ours, tmp_path):
    ours.write(str(tmp_path / "run.json"), "groupBased", "sample", 1)
    return json.loads((tmp_path / "run.json").read_text())


@pytest.fixture
def ed_pic(document):
    """A small series that follows ED-PIC."""
    document["attributes"]["openPMDextension"]["value"] = 1
    meshes = document["data"]["1"]["meshes"]
    for name in meshes.keys() - {"B"}:
        del meshes[name]
    meshes["attributes"] = {
        "fieldSolver": "other",
        "fieldSolverParameters": "a",
        "fieldBoundary": ["open", "other"] * 2,
        "fieldBoundaryParameters": ["", "b"] * 2,
        "particleBoundary": ["absorbing"] * 4,
        "currentSmoothing": "Binomial",
        "currentSmoothingParameters": "period=1",
        "chargeCorrection": "none",
    }
    meshes["B"]["attributes"]["fieldSmoothing"] = "none"
    species = document["data"]["1"]["particles"]["electrons"]
    for name in ["momentum", "mass", "weighting"]:
        species[name] = copy.deepcopy(species["id"])
    for name in species.keys() - {"attributes", "particlePatches"}:
        species[name]["attributes"] |= {"weightingPower": 1.0, "macroWeighted": 1}
    species["attributes"] = {
        "particleShape": 1.0,
        "currentDeposition": "Esirkepov",
        "particlePush": "Boris",
        "particleInterpolation": "uniform",
        "particleSmoothing": "none",
    }
    return document


@pytest.mark.parametrize("options", ["", "json.attribute.mode = 'short'", "json.dataset.mode = 'template'"])
def test_our_output_follows_both_schemas(ours, examples, tmp_path, options):
    ours.write(str(tmp_path / "run.bp5"), "groupBased", "sample", 0, 1, 2)
    run(examples["openpmd"], "convert", tmp_path / "run.bp5", tmp_path / "run.json", "--options", options)
    for name in ["json-file", "standard"]:
        schema(name).validate(json.loads((tmp_path / "run.json").read_text()))


@pytest.mark.parametrize(
    ("key", "value"), [("datatype", "REAL"), ("data", [["1"]]), ("attributes", {"a": {"value": 1}})]
)
def test_the_file_schema_refuses_a_bad_dataset(document, key, value):
    document["data"]["1"]["meshes"]["E"]["x"][key] = value
    assert not schema("json-file").is_valid(document)


def attribute_tables(node, path=""):
    yield path, node["attributes"]
    for name, child in node.items():
        if isinstance(child, dict) and "attributes" in child and name != "particlePatches":
            yield from attribute_tables(child, f"{path}/{name}")


def test_schema_and_validator_agree_on_each_missing_or_mistyped_attribute(ed_pic, examples, tmp_path):
    standard, path = schema("standard"), tmp_path / "changed.json"

    def verdicts():
        path.write_text(json.dumps(ed_pic))
        done = subprocess.run([examples["openpmd"], "validate", path], capture_output=True, timeout=60)
        return standard.is_valid(ed_pic), done.returncode == 0

    assert verdicts() == (True, True)
    seen = set()
    for where, attributes in attribute_tables(ed_pic):
        for name in list(attributes):
            kept = attributes.pop(name)
            missing = verdicts()
            attributes[name] = [True, False]
            mistyped = verdicts()
            attributes[name] = kept
            assert missing[0] == missing[1] and mistyped[0] == mistyped[1], (where, name, missing, mistyped)
            seen.add(missing[0])
    assert seen == {True, False}


@pytest.mark.parametrize(
    ("options", "is_valid"),
    [
        ({"adios2": {"dataset": {"operators": [{"type": "blosc", "parameters": {"clevel": "1"}}]}}}, True),
        ({"hdf5": {"dataset": [{"select": "meshes/.*", "cfg": {"chunks": [4, 4]}}]}}, True),
        ({"json": {"attribute": {"mode": "short"}}, "defer_iteration_parsing": True}, True),
        ({"hdf5": {"dataset": {"chunk": "none"}}}, False),
        ({"toml": {"dataset": {"mode": "sparse"}}}, False),
    ],
)
def test_the_schema_of_options_agrees_with_the_parser(examples, tmp_path, options, is_valid):
    source = Path(__file__).parents[1] / "data/joined_bp5"
    command = [
        examples["openpmd"],
        "convert",
        source,
        tmp_path / "copy.bp5",
        "--options",
        json.dumps(options),
    ]
    accepted = subprocess.run(command, capture_output=True, timeout=60).returncode == 0
    assert (schema("options").is_valid(options), accepted) == (is_valid, is_valid)
