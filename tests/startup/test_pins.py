import tomllib

import pytest
from harness.server import REPO
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def declared(folder, *, extras=False, dev=False):
    config = tomllib.loads((REPO / folder / "pyproject.toml").read_text())
    lines = config["project"]["dependencies"] + (config["dependency-groups"]["dev"] if dev else [])
    if extras:
        lines += [line for extra in config["project"]["optional-dependencies"].values() for line in extra]
    return [Requirement(line) for line in lines]


@pytest.mark.parametrize(
    ("file", "wanted"),
    [
        ("requirements.txt", declared(".") + declared("client")),
        ("requirements-dev.txt", declared(".", dev=True) + declared("client")),
        ("requirements-client.txt", declared("client", extras=True, dev=True)),
    ],
)
def test_the_pins_satisfy_the_declared_dependencies(file, wanted):
    pins = [Requirement(line) for line in (REPO / file).read_text().splitlines() if not line.startswith("#")]
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    for requirement in wanted:
        version = versions.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, f"Run bin/pin: {file} lacks {requirement}"
