"""Prometheus metrics. All come from the database, so any web process gives the same answer."""

import hmac
from collections.abc import Iterable, Iterator
from itertools import accumulate
from wsgiref.types import StartResponse, WSGIEnvironment

from django.conf import settings
from django.db import Error, connection
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from accounts.models import Workspace
from audit.status import seal_status
from common.executors import query
from insights.tallying import WAIT_EDGES
from notifications import registry
from signoff.operations import backlog, heartbeats
from signoff.operations.health import expected_kinds

PATH = "/metrics"
# Each name, with its labels and what it means. No label holds anything that an agent chose.
GAUGES = {
    "open_calls": ("workspace status", "Calls that have not ended."),
    "oldest_pending_call_seconds": ("workspace", "Age of the oldest call that waits for a person."),
    "failed_deliveries": ("workspace channel state", "Messages whose last try failed."),
    "due_deliveries": ("", "Messages that are due and not sent yet."),
    "oldest_due_delivery_seconds": ("", "How long the oldest of those has been due."),
    "unsealed_events": ("workspace", "Audit events that are not sealed yet."),
    "oldest_unsealed_event_seconds": ("workspace", "Age of the oldest of those."),
    "sealing_halted": ("workspace", "1 if the sealer refuses to go on."),
    "processes": ("kind", "Processes with a fresh heartbeat."),
    "working_processes": ("kind", "Those of them that have lately shown that they do their job."),
    "heartbeat_age_seconds": ("kind", "Age of the newest heartbeat."),
    "failing_chores": ("", "Kinds of due work at which a scheduler keeps failing."),
}
Sample = tuple[str, list[str], float]

_DUE = """SELECT count(*), coalesce(extract(epoch FROM now() - min(due_at)), 0)::float
FROM notifications_delivery WHERE due_at <= now()"""
_WAITS = """SELECT name::int, sum(count)::bigint FROM insights_tally
WHERE workspace_id = %(workspace)s AND facet = 'wait' GROUP BY name"""


class Installation(Collector):
    def collect(self) -> Iterable[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"signoff_{name}", meaning, labels=labels.split())
            for name, (labels, meaning) in GAUGES.items()
        }
        decisions = HistogramMetricFamily(
            "signoff_decision_seconds", "From a call's arrival to people's decision.", labels=["workspace"]
        )
        with backlog.cheaply():
            samples = list(_shared())
            for workspace in Workspace.objects.order_by("pk"):
                samples += _of_workspace(workspace.pk, workspace.name)
                decisions.add_metric([workspace.name], _decision_buckets(workspace.pk), None)
        for name, labels, value in samples:
            gauges[name].add_metric(labels, value)
        return [*gauges.values(), decisions]


def _shared() -> Iterator[Sample]:
    [(due, seconds)] = query(_DUE)
    yield "due_deliveries", [], due
    yield "oldest_due_delivery_seconds", [], seconds
    processes = heartbeats.processes()
    yield "failing_chores", [], len({name for each in processes if each.is_running for name in each.failing})
    for kind in expected_kinds():
        alike = [each for each in processes if each.kind == kind]
        yield "processes", [kind], sum(each.is_running for each in alike)
        yield "working_processes", [kind], sum(each.is_working for each in alike)
        if alike:
            yield "heartbeat_age_seconds", [kind], min(each.seconds_since_beat for each in alike)


def _of_workspace(workspace_id: int, name: str) -> Iterator[Sample]:
    for status, count in backlog.open_calls(workspace_id).items():
        yield "open_calls", [name, status], count
    yield "oldest_pending_call_seconds", [name], backlog.longest_wait_seconds(workspace_id)
    failures = {channel: backlog.Failures(channel, 0, 0) for channel in registry.channels()}
    failures |= {each.channel: each for each in backlog.delivery_failures(workspace_id)}
    for channel, retrying, given_up in failures.values():
        yield "failed_deliveries", [name, channel, "retrying"], retrying
        yield "failed_deliveries", [name, channel, "given_up"], given_up
    sealed = seal_status(workspace_id)
    yield "unsealed_events", [name], sealed.unsealed
    yield "oldest_unsealed_event_seconds", [name], max(sealed.age.total_seconds(), 0) if sealed.age else 0
    yield "sealing_halted", [name], bool(sealed.problem)


def _decision_buckets(workspace_id: int) -> list[tuple[str, float]]:
    tallied = dict(query(_WAITS, workspace=workspace_id))
    bounds = [*(str(float(edge)) for edge in WAIT_EDGES), "+Inf"]
    return list(zip(bounds, accumulate(tallied.get(n, 0) for n in range(len(bounds))), strict=True))


def application(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    """Beside Django, which would refuse a scraper that comes by the machine's address."""
    status, headers, body = _answer(environ)
    always = {"Content-Type": "text/plain; charset=utf-8", "Cache-Control": "no-store"}
    start_response(status, list((always | headers).items()))
    return [body]


def _answer(environ: WSGIEnvironment) -> tuple[str, dict[str, str], bytes]:
    scheme, _, token = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    is_right = hmac.compare_digest(token.strip().encode(), settings.METRICS_TOKEN.encode())
    if not (is_right and scheme.lower() == "bearer"):
        advice = b"Send SIGNOFF_METRICS_TOKEN as a bearer token.\n"
        return "401 Unauthorized", {"WWW-Authenticate": "Bearer"}, advice
    if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
        return "405 Method Not Allowed", {"Allow": "GET, HEAD"}, b"Use GET.\n"
    try:
        return "200 OK", {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}, generate_latest(Installation())
    except Error:
        return "503 Service Unavailable", {}, b"The database did not answer.\n"
    finally:
        connection.close()
