import json

import pytest
from harness.api import ok, refused

GOOD = {"run": "r", "call_id": "1", "tool": "t", "input": {}}


def with_input(text):
    return b'{"run":"r","call_id":"1","tool":"t","input":{"a":%s}}' % text


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "not valid JSON"),
        (b"\xff\xfe{}", 400, "not valid JSON"),
        (with_input(b'"\xc3"'), 400, "UTF-8"),
        (with_input(b'"\\udc00"'), 400, "surrogate"),
        (with_input(b"NaN"), 400, "not valid JSON"),
        (with_input(b"1e99999999999999999999"), 400, "exponent"),
        (with_input(b"9" * 100_000), 400, "out of range"),
        (with_input(b"[" * 63 + b"]" * 63), 400, "64 levels"),
        (b"[" * 1_000_000, 400, "64 levels"),
        (with_input(b'"%s"' % (b"x" * 4 * 2**20)), 413, "4 MiB"),
        (b"[]", 422, "body"),
        (b"null", 422, "body"),
        (b"", 422, "run"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_body_is_refused_with_its_cause(agent, body, status, cause):
    assert cause in refused(agent.http.post("calls", content=body), status)["detail"]


def test_the_deepest_allowed_nesting_goes_all_the_way(agent, reviewer):
    call = ok(agent.http.post("calls", content=with_input(b"[" * 62 + b"]" * 62)))
    assert ok(agent.claim(reviewer.approve(call)))["input"] == call["input"]


def test_an_oversized_body_of_unknown_length_is_refused(agent):
    refused(agent.http.post("calls", content=(b" " * 2**20 for _ in range(6))), 413)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("run", ""),
        ("run", "x" * 256),
        ("call_id", 1),
        ("tool", "a\0b"),
        ("cwd", "/\0"),
        ("input", "ls"),
        ("goal", {}),
        ("expires_in", 0),
        ("expires_in", 1e300),
        ("expires_in", "nan"),
        ("claim", "yes"),
        ("precondition", {}),
    ],
)
def test_a_bad_field_is_named(agent, field, value):
    response = agent.http.post("calls", content=json.dumps(GOOD | {field: value}))
    assert refused(response, 422)["errors"][0]["field"] == field


def test_the_longest_names_are_stored(agent):
    name = "".join(chr(0x1F300 + n) for n in range(255))
    assert agent.submit(run=name, call_id=name, tool=name)["run"] == name


@pytest.mark.parametrize("query", ["status=waiting", "limit=0", "cursor=x", "run=%00", "state=pending"])
def test_a_bad_list_query_is_named(agent, query):
    assert refused(agent.http.get(f"calls?{query}"), 422)["detail"].startswith(query.partition("=")[0])


@pytest.mark.parametrize("wait", ["61", "-1", "soon", "nan"])
def test_a_bad_wait_is_named(agent, wait):
    assert refused(agent.get(f"calls/{agent.submit()['id']}", wait=wait), 422)["errors"][0]["field"] == "wait"


def test_a_wrong_address_or_method_says_so(agent):
    for path in ("nothing", "calls/1", "calls/{id}", "calls/%00/claim", f"calls/{agent.submit()['id']}/run"):
        refused(agent.get(path), 404)
    response = agent.http.delete("calls")
    refused(response, 405)
    assert response.headers["allow"] == "POST, GET"
