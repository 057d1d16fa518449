"""The wheel goes into other people's environments, so it must bring and need as little as it says."""

import importlib.metadata
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import h11
import pytest
from hatchling.builders.wheel import WheelBuilder

CLIENT = Path(__file__).parents[1]
ADAPTERS = {
    "claude": "claude",
    "messages": "anthropic",
    "managed": "anthropic",
    "langchain": "langchain",
    "mcp_proxy.streamable_http": "mcp",
    "openai_agents": "openai",
    "pydantic_ai": "pydantic-ai",
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    [wheel] = WheelBuilder(str(CLIENT)).build(
        directory=tmp_path_factory.mktemp("dist"), versions=["standard"]
    )
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    (folder / "h11").symlink_to(Path(h11.__file__).parent)
    return folder


def python(code, *folders):
    """Sees only the standard library and these folders."""
    program = f"import sys; sys.path += {list(map(str, folders))}\n{code}"
    return subprocess.run([sys.executable, "-I", "-S", "-c", program], capture_output=True, text=True)


def test_the_wheel_holds_only_its_own_package_and_needs_only_h11(installed):
    [info] = installed.glob("*.dist-info")
    assert {path.name for path in installed.iterdir()} == {"signoff_client", info.name}
    assert (installed / "signoff_client/py.typed").exists()
    needs = importlib.metadata.Distribution.at(info).requires
    assert [need.partition(">")[0] for need in needs if "extra ==" not in need] == ["h11"]
    assert "django" not in str(needs).lower()


def test_it_works_alone(installed, bare, server, token):
    code = f"""
from signoff_client import Gate
with Gate({server.url!r}, {token!r}).call("Read", {{"file_path": "/srv/app/README.md"}}) as permit:
    print(permit.call.status)
"""
    done = python(code, installed, bare)
    assert done.stdout == "running\n", done.stderr


def test_it_works_beside_openai_agents(installed):
    code = """
import importlib.util, agents, signoff_client.openai_agents as adapter
agents.set_tracing_disabled(True)
adapter.GatedRunner(agents.Agent(name="Clerk"), gate=adapter.runner.Gate("http://127.0.0.1", "unused"))
assert importlib.util.find_spec("django") is None
print(adapter.__file__)
"""
    done = python(code, installed, sysconfig.get_path("purelib"))
    assert done.stdout.startswith(str(installed)), done.stderr


@pytest.mark.parametrize(("module", "extra"), ADAPTERS.items())
def test_an_adapter_without_its_extra_names_it_in_one_line(installed, bare, module, extra):
    code = f"try: import signoff_client.{module}\nexcept ImportError as error: print(error)"
    [line] = python(code, installed, bare).stdout.splitlines()
    assert line.endswith(f"pip install 'signoff-client[{extra}]'")
