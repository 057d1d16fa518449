import re
import subprocess
import sys

from django.conf import settings
from harness.server import REPO, Server

# Their names are put together from parts, which a search of the source can't follow.
COMPOSED = {"SIGNOFF_OIDC_CLIENT_ID", "SIGNOFF_OIDC_CLIENT_SECRET"}


def test_the_settings_page_lists_exactly_what_the_code_reads():
    packages = [each.parent for each in REPO.glob("*/__init__.py")] + [REPO / "client" / "signoff_client"]
    source = "".join(path.read_text() for package in packages for path in package.rglob("*.py"))
    read = set(re.findall(r"\bSIGNOFF_[A-Z0-9_]*[A-Z0-9]\b", source)) | COMPOSED
    listed = re.findall(r"^\| `(SIGNOFF_\w+)` \|", (REPO / "docs" / "settings.md").read_text(), re.M)
    assert sorted(listed) == sorted(read)


def test_djangos_deployment_checks_are_clean(tmp_path, monkeypatch):
    monkeypatch.delenv("DJANGO_ALLOW_ASYNC_UNSAFE", raising=False)  # the browser tests set it
    result = subprocess.run(
        [sys.executable, REPO / "manage.py", "check", "--deploy", "--fail-level=DEBUG"],
        env=Server(tmp_path, {"SIGNOFF_PUBLIC_URL": "https://signoff.example.com"}).environment(),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert [each for each in settings.SILENCED_SYSTEM_CHECKS if "security" in each] == ["security.W021"]
