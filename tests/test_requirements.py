"""What an install brings, on computers that the tests never run on."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
COMPUTERS = [
    ("linux", "x86_64", "3.14", True),
    ("linux", "aarch64", "3.12", True),
    ("win32", "AMD64", "3.11", True),
    ("darwin", "arm64", "3.13", True),
    ("linux", "x86_64", "3.15", False),
    ("darwin", "x86_64", "3.12", False),
    ("win32", "ARM64", "3.12", False),
]


@pytest.mark.parametrize(("system", "machine", "python", "has_genicam"), COMPUTERS)
def test_one_onnx_runtime_and_genicam_only_where_it_exists(system, machine, python, has_genicam):
    computer = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    wanted = map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["cuda"])
    names = {one.name for one in wanted if not one.marker or one.marker.evaluate(computer)}
    assert len(names & {"onnxruntime", "onnxruntime-gpu"}) == 1
    assert bool(names & {"harvesters", "genicam"}) == has_genicam
