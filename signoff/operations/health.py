"""What is wrong, what follows from it and what to do, for both the status page and `signoff doctor`."""

from collections.abc import Iterator
from typing import NamedTuple

from django.conf import settings

from approvals.pages.seals import LATE_SECONDS
from audit import status
from signoff.operations import backlog
from signoff.operations.finding import Finding
from signoff.operations.heartbeats import Process


class Part(NamedTuple):
    name: str
    command: str
    working: str
    stuck: str
    consequence: str
    if_stuck: str


PARTS = {
    "web": Part(
        "Web processes",
        "web",
        "answering",
        "gets wake-ups from the database",
        "Agents and open inboxes hear of decisions late, or not at all.",
        "Check that SIGNOFF_DATABASE_URL leads to PostgreSQL itself, not to a pooler.",
    ),
    "worker": Part(
        "Workers",
        "worker",
        "taking messages from the broker",
        "takes messages from the broker",
        "No email, Slack message or webhook goes out. They are kept, and sent later.",
        "Check the broker, and that workers and schedulers have the same SIGNOFF_BROKER_URL.",
    ),
    "scheduler": Part(
        "Schedulers",
        "scheduler",
        "doing due work",
        "finishes its rounds",
        "Nobody is notified or reminded, overdue calls stay listed, and the audit log is not sealed.",
        "Read its log, and restart it.",
    ),
    "slack": Part(
        "Slack socket",
        "slack-socket",
        "connected to Slack",
        "is connected to Slack",
        "Buttons in Slack do nothing. Deciding in the browser still works.",
        "Check SIGNOFF_SLACK_APP_TOKEN and the way out to Slack. Its log has the cause.",
    ),
}


def expected_kinds() -> list[str]:
    uses_socket = settings.SLACK_APP and settings.SLACK_APP.app_token
    return [kind for kind in PARTS if kind != "slack" or uses_socket]


def about_processes(processes: list[Process]) -> Iterator[Finding]:
    is_probing = any(each.kind == "scheduler" and each.is_running for each in processes)
    for kind in expected_kinds():
        part = PARTS[kind]
        running = [each for each in processes if each.kind == kind and each.is_running]
        working = sum(each.is_working for each in running)
        if not running:
            advice = f"Start `signoff serve`, or `signoff {part.command}`."
            yield Finding(part.name, "failed", f"None is running. {part.consequence}", advice)
        elif not working and kind == "worker" and not is_probing:
            text = f"{len(running)} running. Without a scheduler, nothing tests whether messages arrive."
            yield Finding(part.name, "warning", text, "Start a scheduler.")
        elif not working:
            text = f"{len(running)} running, but none {part.stuck}. {part.consequence}"
            yield Finding(part.name, "failed", text, part.if_stuck)
        elif failing := sorted({name for each in running for name in each.failing}):
            text = f"Failing at {', '.join(failing)}, so that work waits. The rest goes on."
            yield Finding(part.name, "failed", text, "The scheduler's log has the cause.")
        elif working < len(running) and kind != "worker":  # one worker may happen to get all the tests
            text = f"{len(running)} running, but only {working} {part.working}."
            yield Finding(part.name, "warning", text, part.if_stuck)
        else:
            yield Finding(part.name, "ok", f"{len(running)} running, and {part.working}.")


def about_seals(workspace_id: int, processes: list[Process]) -> Finding:
    sealed = status.seal_status(workspace_id)
    exposed = f"Changes to the unsealed events ({sealed.unsealed:,}) could go unnoticed."
    if problem := status.inspected(workspace_id)[1] or sealed.problem:
        advice = "Find the cause first. Then see `signoff audit restart --help`."
        return Finding("Sealer", "failed", f"Sealing has stopped. {problem} {exposed}", advice)
    if sealed.age and (seconds := sealed.age.total_seconds()) > LATE_SECONDS:
        text = f"Sealing is {seconds // 60:,.0f} min behind. {exposed}"
        return Finding("Sealer", "failed", text, "Check the scheduler, which does the sealing.")
    if not any(each.kind == "scheduler" and each.is_working for each in processes):
        return Finding("Sealer", "warning", f"It waits for a scheduler. {exposed}")
    return Finding("Sealer", "ok", f"Events sealed: {sealed.size:,}. Waiting: {sealed.unsealed:,}.")


def about_deliveries(workspace_id: int) -> Finding:
    if failures := backlog.delivery_failures(workspace_id):
        counts = [
            f"{each.channel.capitalize()}: {each.retrying:,} to be tried again, {each.given_up:,} given up."
            for each in failures
        ]
        text = f"Some messages have not arrived, so calls may wait unseen. {' '.join(counts)}"
        return Finding("Deliveries", "warning", text, "The causes are under Settings, Deliveries.")
    return Finding("Deliveries", "ok", "None has failed.")
