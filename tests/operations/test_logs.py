import json
import logging
import sys
from contextvars import copy_context

import httpx
import psycopg
import pytest
from harness.team import sql

from signoff import logs


def line(message, *args, error=None):
    record = logging.LogRecord("x", logging.ERROR, "", 0, message, args, error)
    return json.loads(logs.Json().format(record))


@pytest.mark.parametrize("path", ["/healthz", "/livez", "/api/v1/calls", "/accounts/login/", "/nowhere"])
def test_a_well_formed_id_comes_back_and_any_other_is_replaced(server, path):
    with httpx.Client(base_url=server.url, verify=False) as web:
        sent = ["edge-7:a.b", "two words", '"}{', "x" * 129, ""]
        kept, *made = [web.get(path, headers={"X-Request-ID": id}).headers["X-Request-ID"] for id in sent]
    assert kept == sent[0]
    assert len(set(made)) == 4
    assert all(len(each) == 24 and each.isalnum() for each in made)


def test_a_line_carries_the_id_of_its_own_request_only():
    def request():
        logs.begin_request([(b"x-request-id", b"r-1")])
        return line("a\nb")

    assert copy_context().run(request).items() >= {"request_id": "r-1", "message": "a\nb"}.items()
    assert "request_id" not in line("later")


def test_tokens_and_one_time_links_are_hidden(agent):
    secret = "3_V2VH5ZuQOwQlUa6KpEdrFMoWn49v_G"
    message = line("Not for %s at /accounts/link/%s", agent.token, secret)["message"]
    assert agent.token[-12:] not in message
    assert message.endswith("/accounts/link/<hidden>")


def test_an_error_is_named_without_the_content_that_it_quotes(server):
    content = "refund Ada"
    try:
        sql("SELECT %s::int", content)
    except Exception as error:
        assert content in str(error) and isinstance(error.__cause__, psycopg.Error)
        logged = line("Task %(name)s: %(exc)s", {"name": "deliver", "exc": repr(error)}, error=sys.exc_info())
    assert content not in json.dumps(logged)
    assert "InvalidTextRepresentation: 22P02" in logged["exception"]
    assert "test_logs.py" in logged["exception"]
