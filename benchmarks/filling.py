"""A long history, quickly: a few hundred sample calls go through the API, and SQL copies them over a year.

Each copy has its own ids, times and numbers, and its content hashes are right.
Digests are copied as they are.
"""

import os
import random
import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any
from unittest.mock import patch

import psycopg
from harness.api import Caller, ok
from harness.server import PASSWORD, Server

from signoff.datadir import database_url

# Each copy has its own number wherever a sample has this one.
NUMBER = "7777777"
CALLS_PER_RUN = 8
SPAN = timedelta(days=365)
# From the oldest on: agents, reviewers, the share of all calls, and the number of sample runs.
ERAS = [
    (["trial"], ["founder@example.com"], 0.0002, 2),
    (["builder", "legacy"], ["first@example.com", "former@example.com"], 0.3, 15),
    (["builder", "support", "analyst"], ["first@example.com", "second@example.com"], 0.6998, 30),
]
PROJECTS = "shop billing search mobile docs payroll gateway reports".split()
GOALS = [
    "Fix the failing checkout tests in {} and ship the release",
    "Clean up old build artefacts of {} to free disk space",
    "Migrate the {} database to the new schema",
    "Answer the customer's complaint about {} invoices",
    "Upgrade the dependencies of {} and deploy to staging",
]
REASONS = ["Not during the freeze", "Wrong environment", "Take a backup first", "The customer withdrew it"]
# Weight, tool, input and the agent's reason.
WORK: list[tuple[int, str, dict[str, Any], str]] = [
    (30, "Read", {"file_path": f"src/module_{NUMBER}.py"}, ""),
    (15, "Bash", {"command": f"git log -5 && grep -rn ticket_{NUMBER} src"}, "Look for the cause"),
    (10, "Edit", {"file_path": f"src/view_{NUMBER}.py", "old_string": "a", "new_string": "b"}, "Fix a typo"),
    (6, "Bash", {"command": f"rm -rf build/{NUMBER} && make"}, "The cache is stale"),
    (5, "Bash", {"command": f"git push origin feature-{NUMBER}"}, "Ready for review"),
    (3, "Bash", {"command": f"psql -c 'DELETE FROM public.orders WHERE id = {NUMBER}'"}, "A duplicate order"),
    (3, "send_email", {"to": f"customer{NUMBER}@example.com", "body": "Sorry."}, "Apologise for the delay"),
    (2, "refund", {"order_id": f"A-{NUMBER}", "amount": 25}, "The parcel was lost"),
    (2, "WebFetch", {"url": f"https://api.example.com/v1/items/{NUMBER}", "prompt": "Read it"}, ""),
]


def connect(server: Server) -> psycopg.Connection[Any]:
    with patch.dict(os.environ, server.environment(), clear=True):
        return psycopg.connect(database_url(), autocommit=True)


def _sample_run(dice: random.Random, agent: Caller, reviewers: list[Caller]) -> list[str]:
    project, run, ids = dice.choice(PROJECTS), secrets.token_hex(8), []
    about = {"run": run, "goal": dice.choice(GOALS).format(project), "cwd": f"/srv/{project}", "claim": True}
    for n in range(CALLS_PER_RUN):
        [(_, tool, given, reason)] = dice.choices(WORK, [weight for weight, *_ in WORK])
        [fate] = dice.choices(
            ["approve", "edit", "deny", "redirect", "expire", "cancel"], [70, 6, 12, 4, 4, 4]
        )
        expiry = {"expires_in": 0.001} if fate == "expire" else {}
        call = agent.submit(call_id=str(n), tool=tool, input=given, reason=reason, **about, **expiry)
        ids.append(call["id"])
        if call["status"] == "pending" and fate == "expire":
            agent.read(call, wait=5)
        elif call["status"] == "pending" and fate == "cancel":
            ok(agent.post(f"calls/{call['id']}/cancel"))
        elif call["status"] == "pending":
            words: dict[str, Any] = {"instruction" if fate == "redirect" else "reason": dice.choice(REASONS)}
            if fate == "edit":
                words["input"] = {
                    name: text.replace(NUMBER, f"{NUMBER}-b") if isinstance(text, str) else text
                    for name, text in given.items()
                }
            call = ok(dice.choice(reviewers).decide(call, fate, **({} if fate == "approve" else words)))
            call = ok(agent.claim(call)) if call["status"] == "approved" else call
        if call["claimed"]:
            status = "failed" if dice.random() < 0.05 else "succeeded"
            ok(agent.post(f"calls/{call['id']}/outcome", status=status, output="Done."))
    return ids


def _id(n: str) -> str:
    """As `new_id` would have made it at the time of the nth call."""
    milliseconds = f"%(start)s + ({n}) * %(step)s"
    return f"(lpad(to_hex({milliseconds}), 12, '0') || '70008' || lpad(to_hex({n}), 15, '0'))::uuid"


def _numbered(column: str) -> str:
    return f"replace({column}, '{NUMBER}', n::text)"


_PERIOD = "((%(start)s + n * %(step)s) >> 28)"
_THROUGH = """CASE WHEN sample.{0} = 'api' AND {1}
THEN (ARRAY['browser', 'slack', 'browser', 'api'])[n / 7 %% 4 + 1] ELSE sample.{0} END"""
_DECIDED_THROUGH = _THROUGH.format("decided_through", "true")
_IDS = {"call_id": _id("n"), "run_id": _id("n - nth_in_run")}
_EVENT_ID = "%(first_event)s + round * %(events)s + sample.event_place"
_EVENTS = """(SELECT event.*, salt, body_json, row_number() OVER (ORDER BY nth, event.id) AS event_place
  FROM audit_event event JOIN samples ON of_call = call_id AND of_run = run_id
  LEFT JOIN audit_content ON event_id = event.id)"""
# For each table: its sample rows, the call that each belongs to, and the columns that differ in a copy.
COPIES: dict[str, tuple[str, str, dict[str, str]]] = {
    "approvals_run": (
        "approvals_run",
        "sample.id = of_run AND nth_in_run = 0",
        {"id": _IDS["run_id"], "key": "key || '-' || n"},
    ),
    "approvals_call": (
        "approvals_call",
        "sample.id = of_call",
        {
            "id": _IDS["call_id"],
            "run_id": _IDS["run_id"],
            "run_key": "run_key || '-' || (n - nth_in_run)",
            "decided_through": _DECIDED_THROUGH,
            "decision_json": f"""replace(decision_json, '"api"', '"' || {_DECIDED_THROUGH} || '"')""",
            **{
                name: _numbered(name)
                for name in ("summary", "input_json", "original_input_json", "analysis_json")
            },
        },
    ),
    "approvals_terms": (
        "approvals_terms",
        "call_id = of_call",
        {
            "call_id": _IDS["call_id"],
            "period": f"ARRAY[%(workspace)s || ' ' || {_PERIOD}]",
            "words": f"string_to_array({_numbered('array_to_string(words, chr(32))')}, ' ')",
        },
    ),
    "approvals_target": (
        "approvals_target",
        "call_id = of_call",
        {"call_id": _IDS["call_id"], "period": _PERIOD, "key": _numbered("key")},
    ),
    "audit_event": (
        _EVENTS,
        "call_id = of_call",
        _IDS
        | {
            "id": _EVENT_ID,
            "channel": _THROUGH.format("channel", "actor_kind = 'person'"),
            "content_hash": f"sha256(sample.salt || convert_to({_numbered('body_json')}, 'UTF8'))",
        },
    ),
    "audit_content": (
        _EVENTS,
        "call_id = of_call AND body_json IS NOT NULL",
        {"event_id": _EVENT_ID, "body_json": _numbered("body_json")},
    ),
}
_COLUMNS = "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = %s"
_INDEXES = """SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
WHERE indrelid = ANY(%s::regclass[]) AND NOT indisunique
ORDER BY pg_get_indexdef(indexrelid) LIKE '%%gin%%' DESC"""
# A person takes between a second and ten minutes.
_MOVED = """to_timestamp((%(start)s::bigint + n * %(step)s) / 1000::float8)
+ CASE WHEN {0} <= made OR {1} THEN '0'
ELSE {0} - made + make_interval(secs => was_asked::int * (1 + (n * 7919 %% 600) ^ 2 / 600)) END"""


def _copying(db: psycopg.Connection[Any], table: str) -> str:
    rows, belongs, changed = COPIES[table]
    at_once = "kind = 'call.submitted'" if table == "audit_event" else "false"
    values = {
        name: changed.get(name, _MOVED.format(name, at_once) if "time" in kind else f"sample.{name}")
        for name, kind in db.execute(_COLUMNS, [table])
    }
    return f"""WITH samples AS MATERIALIZED (
  SELECT id AS of_call, run_id AS of_run, created_at AS made, asked AS was_asked, nth - 1 AS nth,
    (nth - 1) %% {CALLS_PER_RUN} AS nth_in_run
  FROM unnest(%(samples)s::uuid[]) WITH ORDINALITY listed (id, nth) JOIN approvals_call USING (id)),
rows AS MATERIALIZED (SELECT * FROM samples JOIN {rows} sample ON {belongs} ORDER BY nth)
INSERT INTO {table} ({", ".join(values)}) SELECT {", ".join(values.values())}
FROM generate_series(0, %(rounds)s - 1) round, LATERAL (
  SELECT %(first)s::bigint + round * %(size)s + nth AS n, * FROM rows OFFSET 0) sample
WHERE n < %(last)s"""


def fill(server: Server, count: int, *, to_seal: bool = False) -> None:
    """Gives the default workspace of a new server `count` ended calls, 20,000 or more, with their events.

    With `to_seal`, the copied events are left waiting for the sealer. Without, they are never sealed.
    """
    dice = random.Random(1)
    names = sorted({name for agents, reviewers, *_ in ERAS for name in agents + reviewers})
    joining = ["--role=reviewer", "--role=auditor", "--password-stdin"]
    tokens = server.together(
        *((["user", "add", name, *joining], PASSWORD) for name in names if "@" in name),
        *(["token", "create", "--user" if "@" in name else "--agent", name] for name in names),
    )[-len(names) :]
    callers = {name: Caller(server.url, token) for name, token in zip(names, tokens, strict=True)}
    samples = [
        [
            id
            for _ in range(runs)
            for id in _sample_run(dice, callers[dice.choice(agents)], [callers[each] for each in reviewers])
        ]
        for agents, reviewers, _, runs in ERAS
    ]
    count -= sum(map(len, samples))
    start = datetime.now(UTC) - SPAN - timedelta(hours=1)
    with connect(server) as db:
        [(workspace,)] = db.execute("SELECT workspace_id FROM approvals_call LIMIT 1")
        shared = {
            "workspace": workspace,
            "start": int(start.timestamp() * 1000),
            "step": SPAN // timedelta(milliseconds=count),
        }
        statements, first, copied_from = [], 0, None
        for ids, (*_, share, _) in zip(samples, ERAS, strict=True):
            last = count if ids is samples[-1] else first + int(count * share)
            rounds = -((first - last) // len(ids))
            [(events,)] = db.execute(
                "SELECT count(*) FROM audit_event WHERE call_id = ANY(%s::uuid[])", [ids]
            )
            [(first_event,)] = db.execute("SELECT nextval('audit_event_id_seq')")
            db.execute("SELECT setval('audit_event_id_seq', %s)", [first_event + rounds * events + 1])
            copied_from = copied_from or first_event
            era = {"samples": ids, "size": len(ids), "first": first, "last": last, "rounds": rounds}
            statements.append(shared | era | {"events": events, "first_event": first_event})
            first = last
        indexes = db.execute(_INDEXES, [list(COPIES)]).fetchall()
        db.execute(f"DROP INDEX {', '.join(name for name, _ in indexes)}")
        _in_parallel(server, [[(_copying(db, table), era) for era in statements] for table in COPIES])
        _in_parallel(server, [[(definition, None)] for _, definition in indexes])
        _in_parallel(server, [[(f"VACUUM ANALYZE {table}", None)] for table in COPIES])
        if to_seal:
            db.execute(
                """INSERT INTO audit_unsealed (workspace_id, event_id)
                SELECT workspace_id, id FROM audit_event
                WHERE id > %s AND at < now() - interval '30 minutes'""",
                [copied_from],
            )


def _in_parallel(server: Server, jobs: list[list[tuple[str, Any]]]) -> None:
    def work(db: psycopg.Connection[Any], job: list[tuple[str, Any]]) -> None:
        with db:
            # No triggers, and so no checks of foreign keys: the tables can fill side by side.
            db.execute("SET session_replication_role = replica; SET maintenance_work_mem = '512MB'")
            db.execute("SET jit = off; SET synchronous_commit = off")
            for sql, params in job:
                psycopg.ClientCursor(db).execute(sql, params)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(work, [connect(server) for _ in jobs], jobs))
