from typing import Literal, NamedTuple

from effects import Analysis


class Verdict(NamedTuple):
    then: Literal["allow", "ask", "deny"]
    why: str


def judge(analysis: Analysis) -> Verdict:
    """The default policy: a read that touches nothing secret passes, and everything else asks."""
    if analysis.risk != "read":
        return Verdict("ask", "By default, everything but a plain read goes to a person.")
    if analysis.touches_secrets:
        return Verdict("ask", "By default, a read that may touch secrets goes to a person.")
    if analysis.doubtful:
        return Verdict("ask", "By default, a read that could turn out to be more goes to a person.")
    return Verdict("allow", "By default, a read that touches nothing secret is allowed.")
