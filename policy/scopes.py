"""What a remembered approval covers."""

from typing import NamedTuple

from policy.facts import Facts, Gist, View


class Remembered(NamedTuple):
    """A grant of the call's agent that is in force for the call's run."""

    id: int
    scope_json: str


def covers(grant: Remembered, facts: Facts, gist: Gist, whole: View, part: View) -> bool:
    return False
