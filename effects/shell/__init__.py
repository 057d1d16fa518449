"""Shell commands: `parsing` reads them, `walker` follows them, and `programs/` knows what programs do."""

import importlib
import pkgutil

from effects.findings import Findings
from effects.parts import UNREADABLE
from effects.shell import handlers
from effects.shell.scope import Scope
from effects.shell.walker import Walker
from effects.shell.words import UNKNOWN_OUTPUT

FAILED = "Signoff failed to analyse this command. Read it yourself."

for _module in pkgutil.iter_modules(handlers.__path__):
    importlib.import_module(f"{handlers.__name__}.{_module.name}")


def analyse_shell(findings: Findings, command: str) -> None:
    findings.rest["command"] = UNREADABLE
    findings.describe(command, _walk)


def _walk(findings: Findings, command: str) -> None:
    try:
        Walker(findings, len(command)).script(command, Scope(findings.cwd), UNKNOWN_OUTPUT)
    except (
        Exception
    ):  # A fault of ours must end in "ask", not in a refused call. The tests look for this warning.
        findings.draft = None
        findings.unknown("Runs {}", command)
        findings.warn(FAILED)
