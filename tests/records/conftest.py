import httpx
import pytest
from django.conf import settings
from django.test import Client

from accounts.models import User


@pytest.fixture
def admin(team):
    return team.person("admin")


@pytest.fixture
def pages(server):
    """An HTTP client for the pages, signed in as that person, if any. It passes the CSRF check."""
    clients = []

    def of(person=None):
        cookies = {settings.CSRF_COOKIE_NAME: "a" * 32}
        if person:
            (signing_in := Client()).force_login(User.objects.get(email=person.name))
            cookies[settings.SESSION_COOKIE_NAME] = signing_in.session.session_key
        options = {"headers": {"X-CSRFToken": "a" * 32}, "trust_env": False, "verify": False, "timeout": 60}
        clients.append(httpx.Client(base_url=server.url, cookies=cookies, **options))
        return clients[-1]

    yield of
    for client in clients:
        client.close()
