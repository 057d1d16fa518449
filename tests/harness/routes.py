"""Who may use each route: (GET, POST, what to send). A new route needs a line here.

    R reviewer    U auditor    A admin    X another workspace's admin
    G the agent that made the objects     O another agent of the workspace     S signed out

Where an address names no object, X acts in its own workspace. `{name}` is a value of `world.World`.
"""

from django.urls import get_resolver

OURS, PEOPLE, AGENTS, ADMINS, NOBODY = "RUA", "RUAX", "GO", "AX", ""
TOKENS, ANYONE = PEOPLE + AGENTS, PEOPLE + AGENTS + "S"
WHY = {"reason": "Sample."}
ERASE = {"confirm": "erase"}
DENY = {"action": "deny", "digest": "{digest}", **WHY}
LEASE = {"lease": "held"}
SESSION = {"project": "shop", "session": "one"}
RULES = {"source": "rules: []", "action": "apply", "based_on": "1"}

PAGES = {
    "account_login": (ANYONE, ANYONE),
    "account_logout": (ANYONE, ANYONE),
    "account_inactive": (ANYONE, NOBODY),
    "ask_for_reset": (ANYONE, ANYONE),
    # Whoever holds the link
    "choose_password": (ANYONE, ANYONE),
    "invitation": (ANYONE, ANYONE),
    "slack_link": (PEOPLE, PEOPLE),
    # Tried with a link that is not valid; tests/pages/test_signing_in.py has those that are.
    "setup": (NOBODY, NOBODY),
    "sign_in_by_link": (PEOPLE, NOBODY),
    "mfa_authenticate": (PEOPLE, PEOPLE),  # which sends them on to the inbox
    # Single sign-on is off here.
    "start_sso": (NOBODY, NOBODY),
    "finish_sso": (NOBODY, NOBODY),
    "account": (PEOPLE, PEOPLE),
    "add_factor": (PEOPLE, PEOPLE, {"offer": "{own_offer}"}),
    "change_factor": (NOBODY, PEOPLE),
    "switch_workspace": (NOBODY, PEOPLE, {"workspace": "{workspace_id}"}),
    "inbox": (PEOPLE, NOBODY),
    "review": (OURS, "R", DENY),
    "edit": ("R", "R"),
    "bulk": ("R", "R"),
    "record": (OURS, NOBODY),
    "incident": (OURS, "R", WHY),
    "erase_call": ("A", "A", ERASE),
    "runs": (PEOPLE, NOBODY),
    "run": (OURS, "R", WHY),
    "start_run": ("R", "R"),
    "erase_run": ("A", "A", ERASE),
    "history": (PEOPLE, NOBODY),
    "events": (PEOPLE, NOBODY),
    "insights": (PEOPLE, NOBODY),
    "seals": (PEOPLE, PEOPLE),
    "checkpoint": (PEOPLE, NOBODY),
    "export": ("UAX", NOBODY, {"format": "csv"}),
    "retention": (ADMINS, ADMINS, {"days": "900", **ERASE}),
    "policy": (PEOPLE, ADMINS, RULES),
    "policy_version": (OURS, NOBODY),
    "policy_editor": (ADMINS, NOBODY),
    "backtest": (PEOPLE, PEOPLE, {"source": "["}),
    "autonomy": (PEOPLE, ADMINS, {"action": "restore"}),
    "grants": (PEOPLE, NOBODY),
    "grant": (OURS, "RA"),
    "brakes": (PEOPLE, "RA", {"workspace": "{workspace_id}", "action": "pause", "agent": "spare"}),
    "tools": (PEOPLE, NOBODY),
    "tool": (OURS, "A", {"do": "remove"}),
    "my_notifications": (PEOPLE, PEOPLE, {"email": "off", "lowest_risk": "read"}),
    "deliveries": (ADMINS, ADMINS, {"retry": "all"}),
    "email_settings": (ADMINS, ADMINS),
    "slack_settings": (ADMINS, ADMINS),
    "slack_account": (PEOPLE, PEOPLE, {"unlink": "{own_slack}"}),
    "people": (ADMINS, ADMINS, {"action": "invite", "email": "new@example.com", "role": "admin"}),
    "person": ("A", "A", {"action": "deactivate"}),
    "teams": (ADMINS, ADMINS, {"action": "create", "name": "Sample"}),
    "agents": (ADMINS, ADMINS, {"action": "add", "name": "sample"}),
    "agent": ("A", "A", {"action": "token"}),
    "workspaces": (
        ADMINS,
        "A",
        {"action": "rename", "name": "renamed {team.name}", "workspace": "{workspace_id}"},
    ),
    "own_tokens": (PEOPLE, "A", {"action": "revoke", "token": "{token_id}"}),  # an agent's token
    "status": (ADMINS, NOBODY),
    "webhooks": (ADMINS, ADMINS),
    "webhook": (NOBODY, "A", {"do": "remove"}),
}

API = {
    "me": (TOKENS, NOBODY),
    "calls": (TOKENS, AGENTS, {"run": "new", "call_id": "1", "tool": "Bash", "input": {"command": "make"}}),
    "calls/{id}": (OURS + "G", NOBODY),
    "calls/{id}/record": (OURS, NOBODY),
    "calls/{id}/scopes": ("R", NOBODY),
    "calls/{id}/decision": (NOBODY, "R", DENY),
    "calls/{id}/reveal": (NOBODY, "R", {"placeholder": "{placeholder}"}),
    "calls/{id}/revoke": (NOBODY, "R"),
    "calls/{id}/settle": (NOBODY, "R", {"status": "failed", **WHY}),
    "calls/{id}/incident": (NOBODY, "R", WHY),
    "calls/{id}/claim": (NOBODY, "G", {"digest": "{digest}"}),
    "calls/{id}/heartbeat": (NOBODY, "G"),
    "calls/{id}/outcome": (NOBODY, "G", {"status": "failed"}),
    "calls/{id}/cancel": (NOBODY, "G"),
    "calls/{id}/erase": (NOBODY, "A"),
    "runs": (TOKENS, AGENTS, {"run": "new", "profile": "sample", **LEASE}),
    "runs/ready": (NOBODY, AGENTS, {"profile": "sample"}),
    "runs/{id}": (OURS + "G", NOBODY),
    "runs/{id}/lease": (NOBODY, "G", LEASE),
    "runs/{id}/take": (NOBODY, "G", LEASE),
    "runs/{id}/heartbeat": (NOBODY, "G", LEASE),
    "runs/{id}/park": (NOBODY, "G", {"call": "{call_id}", **LEASE}),
    "runs/{id}/finish": (NOBODY, "G", {"stop_reason": "done", **LEASE}),
    "runs/{id}/stop": (NOBODY, "R"),
    "runs/{id}/erase": (NOBODY, "A"),
    "sessions": (AGENTS, NOBODY, {"project": "shop"}),
    "sessions/transcript": (AGENTS, NOBODY, SESSION),
    "sessions/subpaths": (AGENTS, NOBODY, SESSION),
    "sessions/append": (NOBODY, AGENTS, {"pieces": [{"entry": "b", "text": "{{}}"}], **SESSION}),
    "sessions/delete": (NOBODY, AGENTS, SESSION),
    "tools": (PEOPLE, AGENTS, {"tools": [{"name": "lookup"}]}),
    "grants": (PEOPLE, NOBODY),
    "grants/{number}/revoke": (NOBODY, "RA"),
    "events": (PEOPLE, NOBODY),
    "checkpoint": (PEOPLE, NOBODY),
    "paused": (PEOPLE, NOBODY),
    "pause": (NOBODY, "RAX", {"agent": "spare"}),
    "resume": (NOBODY, ADMINS, {"agent": "spare"}),
}

OTHER_PATHS = {
    "/api/": (NOBODY, NOBODY),
    "/api/v1/": (NOBODY, NOBODY),
    "/api/v1/openapi.json": (ANYONE, ANYONE),
    "/healthz": (ANYONE, ANYONE),
    "/livez": (ANYONE, ANYONE),
    "/metrics": (NOBODY, NOBODY),  # it takes a token of its own
    "/slack/interactions": (NOBODY, NOBODY),  # it takes Slack's signature
    "/live": (NOBODY, NOBODY),
}

# Every other path is tried as a socket too, and must refuse.
SOCKETS = {"/live": OURS}

# The tables in which a GET may leave a trace.
LOGGED_GETS = {"export": {"audit_event"}}
# Only the first who may gets to POST to these.
SPENT_BY_USE = {"slack_link"}


def find_pages(patterns=None):
    found = {}
    for each in get_resolver().url_patterns if patterns is None else patterns:
        found |= find_pages(each.url_patterns) if hasattr(each, "url_patterns") else {each.name or each: each}
    return found
