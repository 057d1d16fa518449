"""Random sequences of requests, against a model of the states in docs/architecture.md."""

from harness.api import ok
from harness.team import events, run_out_of_time
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

MOVES = {
    "approve": {"pending": "approved"},
    "edit": {"pending": "approved"},
    "deny": {"pending": "denied"},
    "redirect": {"pending": "redirected"},
    "claim": {"approved": "running"},
    "succeed": {"running": "succeeded", "unknown": "succeeded"},
    "fail": {"running": "failed", "unknown": "failed"},
    "settle": {"unknown": "failed"},
    "cancel": {"pending": "cancelled", "approved": "cancelled"},
    "stop": {"pending": "cancelled", "approved": "cancelled"},
    "lapse": {"pending": "expired", "approved": "expired", "running": "unknown"},
}
_openings = st.sampled_from([[], ["approve"], ["edit", "claim"], ["approve", "claim", "lapse"]])


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(opening=_openings, rest=st.lists(st.sampled_from(sorted(MOVES)), min_size=1, max_size=6))
def test_every_sequence_follows_the_model(agent, reviewer, opening, rest):
    call, expected, changes, claims = agent.submit(), "pending", 1, 0
    path = f"calls/{call['id']}"
    requests = {
        "approve": lambda: reviewer.decide(call, "approve"),
        "edit": lambda: reviewer.decide(call, "edit", input={"command": "make test"}),
        "deny": lambda: reviewer.decide(call, "deny", reason="No"),
        "redirect": lambda: reviewer.decide(call, "redirect", instruction="Other"),
        "claim": lambda: agent.claim(call),
        "succeed": lambda: agent.post(f"{path}/outcome", status="succeeded"),
        "fail": lambda: agent.post(f"{path}/outcome", status="failed"),
        "settle": lambda: reviewer.post(f"{path}/settle", status="failed", reason="Checked"),
        "cancel": lambda: agent.post(f"{path}/cancel"),
        "stop": lambda: reviewer.post(f"runs/{call['run_id']}/stop"),
    }
    for move in opening + rest:
        legal = expected in MOVES[move]
        if move in requests:
            response = requests[move]()
            assert response.status_code in ((200,) if legal else (200, 409))
            claims += response.json().get("claimed", False)
        elif legal:
            run_out_of_time(call)
        expected, changes = MOVES[move].get(expected, expected), changes + legal
        call = ok(agent.get(path))
        assert call["status"] == expected
    assert claims == (expected in ("running", "succeeded", "failed", "unknown"))
    assert len(events(call)) == changes
