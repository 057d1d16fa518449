import json

from harness.evidence import REFUND, troubled
from harness.odd import VALUES, spoiled

from approvals.evidence.checking import check


def test_an_odd_value_anywhere_gives_findings_or_a_fault():
    # A lone surrogate is refused with the request's JSON.
    values = [each for each in VALUES if each != "\ud800"]
    for label, odd in spoiled({"evidence": troubled(), "input": REFUND["input"]}, 500, values):
        if isinstance(odd["input"], dict):
            checked = check(json.dumps(odd["evidence"]), "refund", json.dumps(odd["input"]), "{}")
            assert checked.faults or checked.findings_json, label
