"""Callers of the HTTP API, written against the public contract."""

import ssl
import uuid

import httpx

_NO_TLS_NEEDED = ssl.SSLContext(
    ssl.PROTOCOL_TLS_CLIENT
)  # loading the trust store is the slow part of a client


class Caller:
    """`get`, `post`, `decide` and `claim` return the response. The others insist on success."""

    def __init__(self, url, token, name=""):
        self.token, self.name = token, name
        self.http = httpx.Client(
            base_url=f"{url}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            timeout=70,
            verify=_NO_TLS_NEEDED,
            trust_env=False,
        )

    def get(self, path, **params):
        return self.http.get(path, params=params)

    def post(self, path, **body):
        return self.http.post(path, json=body)

    def submit(self, command="make deploy", **fields):
        body = {"run": uuid.uuid4().hex, "call_id": "1", "tool": "Bash", "input": {"command": command}}
        return ok(self.post("calls", **body | {"cwd": "/srv/app"} | fields))

    def read(self, call, **params):
        return ok(self.get(f"calls/{call['id']}", **params))

    def decide(self, call, action, **fields):
        return self.post(
            f"calls/{call['id']}/decision", **{"action": action, "digest": call["digest"]} | fields
        )

    def approve(self, call):
        return ok(self.decide(call, "approve"))

    def claim(self, call, **fields):
        return self.post(f"calls/{call['id']}/claim", **{"digest": call["digest"]} | fields)


def ok(response):
    assert response.is_success, (response.status_code, response.text)
    return response.json()


def refused(response, status, code=None):
    assert response.status_code == status, (response.status_code, response.text[:2000])
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert code in (None, problem["code"]), problem
    return problem
