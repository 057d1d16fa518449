"""Signing in through the form, without a browser and without Django."""

import re
from contextlib import contextmanager

import httpx


@contextmanager
def signed_in(url, email, password):
    with httpx.Client(base_url=url, trust_env=False, timeout=30) as browser:
        form = browser.get("/accounts/login/").raise_for_status().text
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form)[1]
        fields = {"login": email, "password": password, "csrfmiddlewaretoken": token}
        answer = browser.post("/accounts/login/", data=fields)
        assert answer.status_code == 302, answer.text
        yield browser
