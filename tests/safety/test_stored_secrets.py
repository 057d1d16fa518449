import uuid

from django.conf import settings
from django.db import connection
from django.test import override_settings
from harness.receiver import Receiver
from harness.sessions import page_client
from harness.team import sql

from notifications.webhooks.events import MEANINGS
from notifications.webhooks.models import Endpoint

PAGE = "/settings/webhooks"


def form(url):
    return {"name": "Pager", "url": url, "events": list(MEANINGS), "allows_private": "on"}


def tables_holding(text):
    searches = [
        f"SELECT '{table}' FROM {table} each WHERE strpos(each::text, %s) > 0"
        for table in connection.introspection.table_names()
        if not table.startswith(("approvals_", "audit_seal"))  # large, and they hold what agents sent
    ]
    return {table for (table,) in sql(" UNION ".join(searches), *[text] * len(searches))}


def test_the_database_holds_no_credential(server, team, agent):
    admin, key = team.person("admin"), uuid.uuid4().hex
    with page_client(server, admin) as pages:
        added = pages.post(PAGE, data=form(f"http://127.0.0.1:{server.port}/{key}")).text
        pages.post(f"{PAGE}/{Endpoint.objects.get(workspace=team.id).pk}", data={"do": "disable"})
        assert key in added
        signing_secret = added.partition("whsec_")[2].partition("<")[0]
        cookie = pages.cookies[settings.SESSION_COOKIE_NAME]
    assert "accounts_user" in tables_holding(admin.name)
    for secret in (key, signing_secret, cookie, admin.token, agent.token):
        assert tables_holding(secret) == set()


def test_a_stored_session_key_signs_nobody_in(server, team):
    with page_client(server, team.person("admin")) as pages, page_client(server) as other:
        [(stored,)] = sql("SELECT session_key FROM django_session ORDER BY expire_date DESC LIMIT 1")
        other.cookies.set(settings.SESSION_COOKIE_NAME, stored)
        assert (pages.get("/").status_code, other.get("/").status_code) == (200, 302)


def test_an_address_saved_under_another_key_says_so_and_can_be_entered_again(server, team):
    with Receiver() as receiver, page_client(server, team.person("admin")) as pages:
        pages.post(PAGE, data=form(receiver.url))
        endpoint = Endpoint.objects.get(workspace=team.id)
        with override_settings(SECRET_KEY="another key"):
            endpoint.url = receiver.url
        endpoint.save()
        path = f"{PAGE}/{endpoint.pk}"
        assert "saved under another secret key" in pages.get(PAGE).text
        failed = pages.post(path, data={"do": "test"}, follow_redirects=True).text
        assert "The test failed. Its address was saved under another" in failed
        pages.post(path, data=form(receiver.url) | {"do": "change"})
        pages.post(path, data={"do": "test"})
        assert len(receiver.posts) == 1
