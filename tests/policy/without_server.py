"""Judging a call without a server."""

import json

import msgspec

import effects
from policy.facts import Facts
from policy.verdicts import judge


def verdict(policy, tool, input, cwd="/srv/app", observed=None):
    analysis = msgspec.json.encode(effects.analyse(tool, input, cwd, observed=observed)).decode()
    agent, run = (
        dict.fromkeys(("name", "team", "owner"), ""),
        dict.fromkeys(("id", "goal", "model", "acts_for"), ""),
    )
    return judge(policy, Facts(tool, json.dumps(input), cwd, analysis, agent, run)).then


def shell(policy, command, cwd="/srv/app"):
    return verdict(policy, "Bash", {"command": command}, cwd)
