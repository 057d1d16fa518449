"""`signoff policy backtest`: a result as text."""

import sys
from collections.abc import Iterator

import click
from django.conf import settings

from approvals.autonomy.replaying import Progress, Result, replay
from policy.backtest import Calls


def run_backtest(workspace_id: int, source: str, most: int) -> None:
    tenths = -1
    for news in replay(workspace_id, source, most):
        if not isinstance(news, Progress):
            click.echo("\r\033[K" * sys.stderr.isatty(), nl=False, err=True)
            click.echo("\n".join(_lines(news)))
        elif sys.stderr.isatty():
            click.echo(f"\rReplayed {news.done:,} of {news.total:,} calls", nl=False, err=True)
        elif tenths < (tenths := 10 * news.done // max(news.total, 1)):
            click.echo(f"Replayed {news.done:,} of {news.total:,} calls", err=True)


def _listed(calls: Calls) -> Iterator[str]:
    for each in calls.examples:
        what = ": ".join(filter(None, (each.objection, each.summary)))
        yield f"  {settings.PUBLIC_URL}/calls/{each.id}  {what}"
    if calls.unlisted:
        yield f"  and {calls.unlisted:,} older"


def _lines(result: Result) -> Iterator[str]:
    report = result.report
    yield f"Newly allowed, though people refused, edited or reported them: {report.newly_allowed.count:,}"
    yield from _listed(report.newly_allowed)
    if report.still_allowed.count:
        yield f"Such calls that the policy in force allows too: {report.still_allowed.count:,}"
        yield from _listed(report.still_allowed)
    yield ""
    for label, calls in result.changes:
        yield f"{label}: {calls.count:,}"
        yield from _listed(calls) if calls is report.denied else ()
    for each in report.failing:
        yield f"\nThe rule “{each.rule.name}” failed to evaluate: {'; '.join(each.causes)}."
        yield from _listed(each.failures)
    if report.rules:
        yield f"\n{'Matches':>9}{'Failed':>9}  Rule"
    for each in report.by_rule:
        new = ", new or changed" * each.is_new
        yield f"{each.matches:9,}{each.failures.count:9,}  {each.rule.name} ({each.rule.then}{new})"
    yield f"\n{result.scope}"
