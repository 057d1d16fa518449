"""bin/run with the real venv and pip, on a checkout whose two projects are small enough to build offline."""

import shutil
import subprocess

from harness.server import REPO

PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
BACKEND = """
import zipfile

PROGRAM = "import os, sys\\ndef main(): print(sys.prefix, os.getcwd(), sys.argv[1:])"

def build_editable(folder, config_settings=None, metadata_directory=None):
    name = "{name}-1-py3-none-any.whl"
    with zipfile.ZipFile(folder + "/" + name, "w") as wheel:
        wheel.writestr("{name}.py", PROGRAM)
        for file, text in dict(
            METADATA="Metadata-Version: 2.1\\nName: {name}\\nVersion: 1",
            WHEEL="Wheel-Version: 1.0\\nRoot-Is-Purelib: true",
            RECORD="",
        ).items():
            wheel.writestr("{name}-1.dist-info/" + file, text)
        wheel.writestr("{name}-1.dist-info/entry_points.txt", "[console_scripts]\\n{name} = {name}:main")
    return name
"""


def test_bin_run_installs_only_when_it_must(tmp_path):
    checkout = tmp_path / "my projects" / "signoff"
    shutil.copytree(REPO / "bin", checkout / "bin")
    for name, folder in (("signoff", checkout), ("client", checkout / "client")):
        folder.mkdir(exist_ok=True)
        (folder / "pyproject.toml").write_text(PROJECT)
        (folder / "backend.py").write_text(BACKEND.format(name=name))
    pins = checkout / "requirements.txt"
    pins.write_text("--no-index\n")
    (checkout / "requirements-dev.txt").touch()

    def run():
        return subprocess.run([checkout / "bin/run", "a b"], cwd=tmp_path, capture_output=True, text=True)

    started = f"{checkout / '.venv'} {tmp_path} ['serve', 'a b']\n"
    first, second = run(), run()
    assert (first.stdout, second.stdout) == (started, started), first.stderr
    assert "Installing" in first.stderr
    assert second.stderr == ""

    pins.write_text("--no-index\n./missing.whl\n")
    broken = run()
    assert (broken.returncode, broken.stdout) == (1, "")
    assert "Could not install the dependencies" in broken.stderr

    pins.write_text("--no-index\n")
    half_written = checkout / ".venv" / "half-written"
    half_written.touch()
    assert run().stdout == started
    assert not half_written.exists()
