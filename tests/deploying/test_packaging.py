"""Server and client, installed by pip outside the checkout, from wheels and from a git URL.

Nothing is downloaded: an environment gets links to the dependencies that the installed package declares, and
to no others. So an undeclared import fails here as it would for a user.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import harness.server
import pytest
from harness.api import Caller, ok
from harness.server import PASSWORD, REPO, Server, wait_until
from harness.web_form import signed_in
from packaging.requirements import Requirement

BUILD = tomllib.loads((REPO / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]
PLAIN = {"PATH": "/usr/local/bin:/usr/bin:/bin"}
IMPORT_EVERYTHING = """
import importlib, os, pathlib, sys, django
os.environ["DJANGO_SETTINGS_MODULE"] = "signoff.settings"
django.setup()
for name in sys.argv[1:]:
    assert pathlib.Path(importlib.import_module(name).__file__).resolve().is_relative_to(sys.prefix), name
"""
AGENT = """
import sys, signoff_client
assert signoff_client.__file__.startswith(sys.prefix)
with signoff_client.Gate().call("Bash", {"command": "terraform destroy"}, cwd="/srv/app") as permit:
    print("ran", permit.input["command"])
"""


def run(*command, cwd=None, **env):
    done = subprocess.run(command, cwd=cwd, env=PLAIN | env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def link_dependencies(requirements, folder):
    wanted, seen = [(line, "") for line in requirements], set()
    while wanted:
        line, extra = entry = wanted.pop()
        requirement = Requirement(line)
        if entry in seen or (requirement.marker and not requirement.marker.evaluate({"extra": extra})):
            continue
        seen.add(entry)
        found = metadata.distribution(requirement.name)
        wanted += [(line, extra) for line in found.requires or [] for extra in ("", *requirement.extras)]
        for name in {
            row.partition(",")[0].partition("/")[0] for row in found.read_text("RECORD").splitlines()
        }:
            if not (folder / name).exists() and name != "__pycache__":
                (folder / name).symlink_to(found.locate_file(name))


class Environment:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder, self.python = folder, folder / "bin" / "python"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))

    def install(self, name, target, tools):
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        run(*pip, "install", *OFFLINE, "--no-compile", target, PYTHONPATH=tools)
        [installed] = metadata.distributions(name=name, path=[str(self.packages)])
        link_dependencies(installed.requires, self.packages)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The checkout as it is now, committed or not, as a repository of its own."""
    folder = tmp_path_factory.mktemp("packaging") / "signoff"
    unwanted = shutil.ignore_patterns(
        ".git", ".venv*", ".*_cache", ".hypothesis", "__pycache__", "tests", "dist"
    )
    shutil.copytree(REPO, folder, ignore=unwanted)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run(*git, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build-tools")
    link_dependencies(["hatchling"], folder)
    return folder


def wheel(project, folder):
    run(sys.executable, "-m", "hatchling", "build", "--target=wheel", "--directory", folder, cwd=project)
    [built] = folder.iterdir()
    return built


def files_in(root, folders):
    paths = (path for folder in folders for path in (root / folder).rglob("*"))
    return {path.relative_to(root) for path in paths if path.is_file() and "__pycache__" not in path.parts}


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_does_the_main_job(way, source, tools, tmp_path, monkeypatch):
    if way == "wheel":
        targets = wheel(source, tmp_path / "server-dist"), wheel(source / "client", tmp_path / "client-dist")
    else:
        targets = f"git+{source.as_uri()}", f"git+{source.as_uri()}#subdirectory=client"
    office, laptop = Environment(tmp_path / "server"), Environment(tmp_path / "client")
    with ThreadPoolExecutor() as threads:
        installing = threads.submit(laptop.install, "signoff-client", targets[1], tools)
        office.install("signoff", targets[0], tools)
        installing.result()
    shipped = files_in(office.packages, BUILD["only-include"])
    assert shipped == files_in(source, BUILD["only-include"])
    assert files_in(laptop.packages, ["signoff_client"]) == files_in(source / "client", ["signoff_client"])
    assert "hook" in run(laptop.folder / "bin" / "signoff-agent", "--help")

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setattr(harness.server, "SIGNOFF", office.folder / "bin" / "signoff")
    server = commands = Server(tmp_path / "data")
    if way == "wheel":
        assert "needs signoff-client" in server.run("serve", "--demo").stderr
        office.install("signoff-client", targets[1], tools)
        modules = [".".join(path.with_suffix("").parts) for path in shipped if path.suffix == ".py"]
        modules = sorted(name.removesuffix(".__init__") for name in modules)
        run(office.python, "-c", IMPORT_EVERYTHING, *modules, SIGNOFF_DATA_DIR=tmp_path / "imports")
        server.args, commands = ["--demo"], Server(tmp_path / "data" / "demo")
    with server:
        if way == "wheel":
            wait_until(lambda: "waiting for you" in server.log, "the demo's agents to ask")
        else:
            commands.cli("policy", "apply", "--preset", min((source / "policy/presets").glob("*.yaml")).stem)
        approve_a_call(server, commands, laptop)
    assert "Traceback" not in server.log, server.log


def approve_a_call(server, commands, laptop):
    commands.add_user("reviewer@example.com")
    reviewer = Caller(server.url, commands.user_token("reviewer@example.com"))
    settings = {"SIGNOFF_URL": server.url, "SIGNOFF_TOKEN": commands.agent_token("builder")}

    def asked():
        pending = ok(reviewer.get("calls", status="pending"))["items"]
        return [call for call in pending if call["input"] == {"command": "terraform destroy"}]

    with subprocess.Popen([laptop.python, "-c", AGENT], env=settings, stdout=subprocess.PIPE) as agent:
        try:
            [call] = wait_until(asked, "the agent to ask")
            assert call["risk"] == "destructive"  # It would be opaque without the program tables.
            with signed_in(server.url, "reviewer@example.com", PASSWORD) as browser:
                page = browser.get(call["url"], follow_redirects=True).text
                assert "terraform" in page
                assets = re.findall(r'"(/static/[^"]+)"', page)
                assert assets and all(browser.get(asset).is_success for asset in assets)
            reviewer.approve(call)
            assert agent.communicate(timeout=30)[0] == b"ran terraform destroy\n"
        finally:
            agent.kill()
    assert reviewer.read(call)["status"] == "succeeded"
