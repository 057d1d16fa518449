"""The example support agent's conversation, replayed through the client's evidence code."""

import json
from pathlib import Path
from typing import Any

from signoff_client.evidence import Rubric, evidence_from, proposal_of


def refund_step() -> dict[str, Any]:
    talk = json.loads(Path(__file__).with_name("support.json").read_text(encoding="utf-8"))
    rubric, reply = Rubric(talk["rubric"]), talk["messages"][-1]
    checks = rubric.checks([rubric.round_from(json.dumps(answer)) for answer in talk["verdicts"]])
    proposals = [proposal_of({"content": each}) for each in (reply["content"], *talk["other_samples"])]
    evidence = (evidence_from(talk["messages"]) or {}) | {"checks": checks, "proposals": proposals}
    return proposals[0] | {"evidence": evidence}
