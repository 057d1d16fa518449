"""The result of analysing a call."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

Risk = Literal["read", "write", "opaque", "external_message", "destructive"]
SEVERITY: dict[str, int] = {risk: rank for rank, risk in enumerate(get_args(Risk))}

# verb: (its risk, whether it can be undone unless the effect says otherwise)
VERBS: dict[str, tuple[Risk, bool | None]] = {
    "read": ("read", True),
    "write": ("write", True),
    "ask": ("write", True),
    "run": ("opaque", None),
    "fetch": ("external_message", None),
    "send": ("external_message", False),
    "pay": ("external_message", False),
    "overwrite": ("destructive", False),
    "delete": ("destructive", False),
    "drop": ("destructive", False),
}

# How the sentence begins for a path that is copied, moved or packed, with all below it.
TAKES_FROM = "Takes from "


@dataclass(frozen=True, slots=True)
class Effect:
    verb: str
    target: str
    # The whole sentence, without its full stop.
    text: str
    # None when it can't be told.
    reversible: bool | None
    # False when the target is only known once the call runs, or is not given in full: cut or masked.
    known: bool
    # The target is a certain, resolved path on the agent's own machine.
    path: bool = False
    # It is such a path, inside a working folder that is known and is neither the root nor a home folder.
    inside: bool = False
    # It changes, or may change, what configures hooks, git, CI, the shell or an agent.
    configures: bool = False


@dataclass(frozen=True, slots=True)
class Part:
    """One command or statement of a call, in normal form. Policy judges each part by itself."""

    # The fields in which it differs from the call's input, such as its own `command`.
    input: dict[str, Any]
    # The program with its subcommands, such as "git push". Empty if there is none, or it is not certain.
    subcommand: str
    # Positions in the call's effects.
    effects: list[int]


@dataclass(slots=True)
class Analysis:
    """Safe to show: secrets are masked, and the summary, effects and warnings hide no character."""

    risk: Risk
    summary: str
    parameters: dict[str, Any]
    effects: list[Effect]
    warnings: list[str]
    touches_secrets: bool
    # A read by everything that can be seen, but something unseen could make it more.
    doubtful: bool
    # Empty if the call is its own only part, and in normal form as it stands.
    parts: list[Part] = field(default_factory=list)
    # Readable names and languages ("bash", "sql") of parameters, where there are any.
    labels: dict[str, str] = field(default_factory=dict)
    languages: dict[str, str] = field(default_factory=dict)
    diff: str | None = None
    # What the agent's machine said of the files. Its claim, not our finding.
    reported: list[str] = field(default_factory=list)
    # Paths on the agent's machine: code that the call runs, and what it deletes.
    scripts: list[str] = field(default_factory=list)
    deletes: list[str] = field(default_factory=list)
