"""A worker can run and yet take nothing, so the scheduler sends test messages the way that real ones go."""

from contextlib import suppress
from typing import Any

import django
from celery import Task, shared_task, signals

from signoff import logs
from signoff.operations.heartbeats import Heartbeat, processes

heartbeat = Heartbeat("worker")


@shared_task
def probe() -> None:
    heartbeat.worked = True


def send_probe() -> None:
    """Only while a worker that has reached the broker runs, or they would pile up."""
    workers = [each for each in processes() if each.kind == "worker" and each.is_running]
    if any(each.seconds_since_work is not None for each in workers):
        with suppress(Exception):  # each transport has errors of its own, and the missing answer tells
            probe.delay()


def watch_this_worker() -> None:
    django.setup()  # Celery would do it only after the first beat.
    signals.worker_ready.connect(_connected)
    signals.task_prerun.connect(_name_in_log)
    heartbeat.start()


def _connected(**_: object) -> None:
    heartbeat.worked = True


def _name_in_log(task: "Task[Any, Any]", args: list[Any], **_: object) -> None:
    """It holds until the thread's next task, and so also for Celery's own line about a failure."""
    name = task.name.rpartition(".")[2]
    subject = {"deliver": "lane", "send_checkpoint": "workspace"}.get(name)
    logs.subject.set({"task": name} | ({subject: str(args[0])} if subject and args else {}))
