"""Signed-in visitors of the shared server, without the cost of hashing a password."""

import httpx
from django.conf import settings
from django.test import Client

from accounts.models import User

_CSRF = "a" * 32


def page_client(server, person=None):
    """An HTTP client that passes the CSRF check."""
    cookies = {settings.CSRF_COOKIE_NAME: _CSRF}
    if person:
        (signing_in := Client()).force_login(User.objects.get(email=person.name))
        cookies[settings.SESSION_COOKIE_NAME] = signing_in.session.session_key
    options = {"headers": {"X-CSRFToken": _CSRF}, "trust_env": False, "verify": False, "timeout": 60}
    return httpx.Client(base_url=server.url, cookies=cookies, **options)
