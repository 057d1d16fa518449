"""`signoff doctor`: what is wrong with this installation, and what to do."""

import click

MARKS = {"ok": ("ok", "green"), "warning": ("warn", "yellow"), "failed": ("FAIL", "red")}


@click.command()
@click.pass_context
def doctor(context: click.Context) -> None:
    """Check this installation, changing nothing. Exits with 1 if a check fails."""
    from signoff.operations.examining import examine

    has_failed = False
    for name, level, text, advice in examine():
        mark, colour = MARKS[level]
        line = " ".join(f"{name}: {text} {advice}".split())
        click.echo(f"{click.style(mark.ljust(4), fg=colour)}  {line}")
        has_failed |= level == "failed"
    context.exit(int(has_failed))
