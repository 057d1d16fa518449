"""What 200 rules add to a submit: in the judging alone, and through the API."""

import itertools
import json
import statistics
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

import click
from harness.api import Caller
from harness.server import Server

from approvals.assessment import Subject, assess
from policy.facts import Facts
from policy.loading import load
from policy.verdicts import judge

CALLS: dict[str, tuple[str, dict[str, Any]]] = {
    "Read": ("Read", {"file_path": "/srv/app/README.md"}),
    "Write": ("Write", {"file_path": "/srv/app/src/main.py", "content": "print(1)\n" * 100}),
    "refund": ("refund", {"amount": 120, "currency": "EUR", "customer": "c_1"}),
    "one command": ("Bash", {"command": "npm run build"}),
    "three commands": ("Bash", {"command": "cd web && npm test 2>&1 | tail -20"}),
}
# Only four of these ten shapes name the tool, which is what lets most calls skip a rule.
SHAPES = (
    ('tool == "service_{n}" && input.amount > {n}', "ask"),
    ('tool.startsWith("mcp__server{n}__") && risk != "read"', "ask"),
    ('tool == "Bash" && input.command.matches(r"^deploy{n} +--(force|now)")', "deny"),
    ('tool in ["Write", "Edit"] && input.file_path.endsWith(".ext{n}")', "allow"),
    ('subcommand == "program{n} status"', "allow"),
    ('subcommand in ["program{n} push", "program{n} release"] && agent.team != "platform"', "ask"),
    ('effects.exists(e, e.verb == "delete" && e.target.startsWith("/data/{n}/"))', "deny"),
    ('effects.exists(e, e.verb in ["send", "fetch"] && e.target.contains("host{n}.example"))', "ask"),
    ('agent.name == "agent{n}" && risk in ["destructive", "opaque"]', "ask"),
    ('risk == "write" && effects.all(e, e.target.startsWith("/scratch/{n}/"))', "allow"),
)


def policy_of(count: int) -> str:
    shapes = zip(range(count), itertools.cycle(SHAPES))
    rules = [{"name": f"Rule {n}", "when": when.format(n=n), "then": then} for n, (when, then) in shapes]
    return json.dumps({"rules": rules})


def judging_ms(source: str, tool: str, input: dict[str, Any], repeats: int) -> float:
    subject = Subject(tool, json.dumps(input), "/srv/app")
    agent = {"name": "builder", "team": "", "owner": ""}
    facts, policy = (
        Facts(tool, subject.input_json, subject.cwd, assess(subject).analysis_json, agent, {}),
        load(source),
    )
    judge(policy, facts)
    start = time.process_time()
    for _ in range(repeats):
        judge(policy, facts)
    return (time.process_time() - start) / repeats * 1000


def submitting_ms(server: Server, agent: Caller, repeats: int) -> tuple[float, float]:
    """The median wait for a submit, and the CPU time that the server's Python processes spend on one."""
    processes = [each for each in server.processes() if "postgres" not in each.name()]
    agent.submit()
    run, waits, before = uuid.uuid4().hex, [], sum(sum(each.cpu_times()[:2]) for each in processes)
    for n, (tool, input) in zip(range(repeats), itertools.cycle(CALLS.values())):
        start = time.perf_counter()
        agent.submit(run=run, call_id=str(n), tool=tool, input=input)
        waits.append(time.perf_counter() - start)
    spent = sum(sum(each.cpu_times()[:2]) for each in processes) - before
    return statistics.median(waits) * 1000, spent / repeats * 1000


@click.command()
@click.option("--rules", "count", default=200)
@click.option("--repeats", default=300)
@click.option("--rounds", default=3, help="Through the API. 0 starts no server.")
def main(count: int, repeats: int, rounds: int) -> None:
    sources = {"none": policy_of(0), "many": policy_of(count)}
    print(f"CPU that {count} rules add to judging a call, in ms")
    for name, call in CALLS.items():
        without, with_rules = (judging_ms(source, *call, repeats) for source in sources.values())
        print(f"  {name:16}{with_rules - without:6.2f}")
    if not rounds:
        return
    with tempfile.TemporaryDirectory() as data, Server(data) as server:
        agents = {}
        for name, source in sources.items():
            (file := Path(data, "policy.yaml")).write_text(source)
            server.cli("workspace", "add", name)
            server.cli("policy", "apply", str(file), "--workspace", name)
            agents[name] = Caller(server.url, server.agent_token("builder", name))
            submitting_ms(server, agents[name], 20)
        results = [[submitting_ms(server, each, repeats) for each in agents.values()] for _ in range(rounds)]
    print("Through the API, the same calls in turn, in ms")
    for n, measure in enumerate(("median wait", "server's CPU")):
        without, with_rules = (statistics.median(each[side][n] for each in results) for side in (0, 1))
        print(f"  {measure:16}{without:6.2f} without, {with_rules:6.2f} with, {with_rules - without:+.2f}")


if __name__ == "__main__":
    main()
