"""Ask rules for tests, and the passing of time for a call that waits under them."""

import json

EVERY_COMMAND = {"name": "Check", "when": 'tool == "Bash"', "then": "ask"}


def asking(*rules):
    """A policy file. JSON is YAML too."""
    return json.dumps({"rules": [EVERY_COMMAND | rule for rule in rules]})


def age(sql, call, seconds):
    """Moves back all that times the call."""
    [(text,)] = sql("SELECT demands_json FROM approvals_call WHERE id = %s", call["id"])
    demands = [each | {"since": each["since"] - seconds} for each in json.loads(text)]
    moved = ", ".join(
        f"{name} = {name} - interval '{seconds} s'" for name in ("remind_at", "escalate_at", "deadline")
    )
    sql(
        f"UPDATE approvals_call SET demands_json = %s, version = version + 1, {moved} WHERE id = %s",
        json.dumps(demands),
        call["id"],
    )
