import os

import pytest
from django.conf import settings
from django.test import Client
from harness.browser import launch

from accounts.models import User

# Playwright runs an event loop in this thread, which Django takes for async code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"


@pytest.fixture(scope="module")
def browser():
    with launch() as browser:
        yield browser


@pytest.fixture
def open_as(browser, server):
    """Opens a page in a browser of that person's own. Any script error or CSP violation fails the test."""
    contexts, complaints = [], []

    def open_page(person, path="/", **options):
        contexts.append(browser.new_context(base_url=server.url, **options))
        contexts[-1].set_default_timeout(15_000)
        if person:
            contexts[-1].add_cookies(
                [{"name": settings.SESSION_COOKIE_NAME, "value": session_of(person), "url": server.url}]
            )
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.on("console", lambda line: "Content Security" in line.text and complaints.append(line.text))
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []


def session_of(person):
    client = Client()
    client.force_login(User.objects.get(email=person.name))
    return client.session.session_key


@pytest.fixture(name="session_of")
def session_of_fixture():
    return session_of
