"""The Seals tab of the history."""

from pathlib import Path

from harness.sealed import as_superuser, checkpoint_of, key_of, without_scheduler
from harness.team import sql
from playwright.sync_api import expect

from audit.models import Seal


def test_an_auditor_keeps_a_checkpoint_and_checks_against_it(team, agent, open_as):
    auditor, call = team.person("auditor"), agent.submit()
    kept = checkpoint_of(team)
    page = open_as(auditor, "/history/seals")
    expect(page.locator("#key")).to_have_text(str(key_of(team)))
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the checkpoint").click()
    assert Path(download.value.path()).read_text() == kept

    page.get_by_text("Also compare").click()
    for pasted, answer in (
        ("<b>nothing</b>", "holds no checkpoint"),
        (kept, "The log extends your checkpoint"),
    ):
        page.get_by_label("Earlier checkpoint").fill(pasted)
        page.get_by_role("button", name="Check now").click()
        expect(page.locator("#check")).to_contain_text(answer)

    with as_superuser():
        sql("UPDATE approvals_call SET tool = '<b>Other</b>' WHERE id = %s", call["id"])
    page.get_by_role("button", name="Check now").click()
    expect(page.locator("#check .danger")).to_contain_text("its tool is '<b>Other</b>'")

    # No event has come since, so the sealer itself has had no cause to look.
    with as_superuser():
        Seal.objects.filter(workspace_id=team.id, position__gte=2).delete()
    page.goto("/history/seals")
    expect(page.locator("main .danger")).to_contain_text(
        "Sealing has stopped. The database has 2 sealed entries"
    )


def test_an_old_unsealed_tail_is_flagged(server, new_team, open_as):
    with without_scheduler(server):
        team = new_team()
        with as_superuser():
            sql("UPDATE audit_event SET at = at - interval '10 minutes' WHERE workspace_id = %s", team.id)
        page = open_as(team.person("auditor"), "/history/seals")
        expect(page.locator("main .warning")).to_contain_text("Sealing is behind")
        expect(page.locator(".seal-figures")).to_contain_text("The oldest came 10m ago")
