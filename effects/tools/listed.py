"""The tools that Signoff knows by their exact name."""

import tomllib
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from effects.parts import Draft
from effects.shell import analyse_shell
from effects.tools import changing, looking, reports
from effects.tools.fields import as_object
from effects.tools.use import Use
from effects.urls import check_host, describe_request, parse_url

Analyser = Callable[[Use], None]

SCHEMAS: dict[str, dict[str, Any]] = {
    tool: {"type": "object", "additionalProperties": False} | schema
    for tool, schema in tomllib.loads(
        files("effects.tools").joinpath("listed.toml").read_text("utf-8")
    ).items()
}


def _bash(use: Use) -> None:
    use.languages["command"] = "bash"
    if use.get("dangerouslyDisableSandbox"):
        use.findings.doubt("Runs outside the agent's sandbox.")
        use.findings.drafts.append(Draft("command", "(outside the sandbox)"))
    analyse_shell(use.findings, use.values["command"])
    reports.describe_scripts_and_deletes(use)


def _monitor(use: Use) -> None:
    if use.get("command") is not None:
        _bash(use)
    if isinstance(url := as_object(use.get("ws")).get("url"), str):
        address = parse_url(url)
        use.findings.add("fetch", "Connects to {} and listens", address.text)
        check_host(use.findings, address)
    elif use.get("ws") is not None or use.get("command") is None:
        use.findings.unknown("Calls {} without saying what to watch", use.tool)


def _sql(use: Use) -> None:
    from effects.sql import analyse_sql

    use.languages["query"] = "sql"
    where = f" in {database}" if (database := use.get("database")) else ""
    for name, value in analyse_sql(use.findings, use.values["query"], use.get("dialect"), where).items():
        if name in use.values:  # Policy reads the one that was worked out. The reviewer sees both.
            use.values[f"{name} (as sent)"] = use.values[name]
        use.values[name] = value


def _web_fetch(use: Use) -> None:
    describe_request(use.findings, "GET", use.values["url"])


def _web_search(use: Use) -> None:
    use.findings.add("fetch", "Searches the web for “{}”", use.values["query"])


def _ask(use: Use) -> None:
    questions = [as_object(each).get("question") for each in use.values["questions"]]
    for n, question in enumerate([each for each in questions if isinstance(each, str)] or ["a question"]):
        use.findings.add("ask", "Also asks: {}" if n else "Asks: {}", question)


def _harmless(says: str, target: str) -> Analyser:
    return lambda use: use.findings.add("read", says, target)


_TO_DO_LIST = "the agent's own to-do list"

ANALYSERS: dict[str, Analyser] = {
    "Bash": _bash,
    "Monitor": _monitor,
    "sql": _sql,
    "Read": looking.read,
    "Glob": looking.glob,
    "Grep": looking.grep,
    "Write": changing.write,
    "Edit": changing.edit,
    "NotebookEdit": changing.edit_notebook,
    "WebFetch": _web_fetch,
    "WebSearch": _web_search,
    "AskUserQuestion": _ask,
    "AskUserForm": lambda use: use.findings.add("ask", "Asks: {}", use.values["prompt"]),
    **dict.fromkeys(("TodoWrite", "TaskCreate", "TaskUpdate"), _harmless("Updates {}", _TO_DO_LIST)),
    **dict.fromkeys(("TaskGet", "TaskList"), _harmless("Looks at {}", _TO_DO_LIST)),
    "CronList": _harmless("Lists {}", "the agent's scheduled prompts"),
    "EnterPlanMode": _harmless("Switches {} to planning", "the agent"),
    "ToolSearch": _harmless("Looks through {}", "the agent's tools"),
}
