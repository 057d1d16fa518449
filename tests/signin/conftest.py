"""This process serves pages too, on the shared database: a second web process, with settings of its own."""

import os
import threading
import uuid
from types import SimpleNamespace

import httpx
import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher, make_password
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.test import override_settings
from harness.server import PASSWORD
from harness.visitor import Visitor
from oidc_provider_mock import run_server_in_thread

from accounts.models import User
from accounts.signin.config import oidc_provider

# Playwright runs an event loop in this thread, which Django takes for async code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"


@pytest.fixture(scope="module")
def site(server):
    with ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler) as web:
        web.set_app(get_wsgi_application())
        threading.Thread(target=web.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{web.server_port}"
        with override_settings(PUBLIC_URL=url):
            yield url
        web.shutdown()


@pytest.fixture
def configure():
    changes = []

    def change(**settings):
        changes.append(override_settings(**settings))
        changes[-1].enable()

    yield change
    for each in reversed(changes):
        each.disable()


@pytest.fixture
def reviewer(reviewer, monkeypatch):
    """Hashing at full strength would be most of these tests' time."""
    monkeypatch.setattr(PBKDF2PasswordHasher, "iterations", 1)
    User.objects.filter(email=reviewer.name).update(password=make_password(PASSWORD))
    return reviewer


@pytest.fixture
def visit(site):
    visitors = []

    def new(url=site):
        visitors.append(Visitor(url))
        return visitors[-1]

    yield new
    for each in visitors:
        each.http.close()


@pytest.fixture(scope="module")
def issuer():
    with run_server_in_thread() as provider:
        yield f"http://127.0.0.1:{provider.server_port}"


@pytest.fixture
def sso(issuer, configure, visit):
    """`sso.use(GROUPS=...)` sets SIGNOFF_OIDC_* variables; `sso.sign_in(email, **claims)` signs in."""
    with httpx.Client(base_url=issuer, verify=False) as provider:  # plain HTTP needs no trust store

        def use(**given):
            given = {"ISSUER": issuer, "CLIENT_ID": "signoff", "CLIENT_SECRET": "sample-secret"} | given
            configure(OIDC=oidc_provider(lambda name: given.get(name.removeprefix("SIGNOFF_OIDC_"), "")))

        def enrol(email, sub=None, **claims):
            sub = sub or uuid.uuid5(uuid.NAMESPACE_URL, email).hex
            claims = {"email": email, "email_verified": True} | claims
            known = {name: value for name, value in claims.items() if value is not None}
            provider.put(f"/users/{sub}", json=known).raise_for_status()
            return sub

        def answer(visitor, **form):
            address = visitor.post("/accounts/oidc/start").headers["Refresh"].partition("url=")[2]
            return provider.post(address, data=form).headers["Location"]

        def sign_in(email, **claims):
            visitor = visit()
            visitor.get(answer(visitor, sub=enrol(email, **claims)))
            return visitor

        use()
        yield SimpleNamespace(use=use, enrol=enrol, answer=answer, sign_in=sign_in)
