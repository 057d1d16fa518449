"""What gh and glab need beyond data."""

import re

from effects.shell.handlers.web import is_url, request, server
from effects.shell.invocation import Invocation, handler, role
from effects.shell.words import Word
from effects.urls import parse_url

_SITES = {"gh": "GitHub", "glab": "GitLab"}
_USUAL_HOSTS = {"github.com", "gist.github.com", "api.github.com", "gitlab.com"}
_FIELDS = ("-f", "--raw-field", "-F", "--field")
_SECRET_ENDPOINT = re.compile(r"variables|secret-scanning|token|hooks|triggers|secure_files", re.IGNORECASE)


def _is_usual(word: Word) -> bool:
    address = parse_url(word.text)
    is_certain = word.exact or "/" in word.text[: word.fixed].split("://")[-1]
    return is_certain and address.host in _USUAL_HOSTS and not address.user


@role("forge_item")
def forge_item(call: Invocation, word: Word) -> None:
    """A number, a name or an address. An address can lead to any host."""
    if is_url(word) and not _is_usual(word):
        server(call, word)


@role("repository")
def repository(call: Invocation, word: Word) -> None:
    """[HOST/]OWNER/NAME, or an address."""
    first, *others = word.text.split("/")
    names_host = ":" in word.text or (len(others) > 1 and (call.names[0] == "gh" or "." in first))
    if names_host and not _is_usual(word):
        server(call, word)
    elif word.code() is None:
        call.unexplained.append(word)


@role("forge_host")
def forge_host(call: Invocation, word: Word) -> None:
    if not _is_usual(word):
        server(call, word)


@role("forge_filter")
def forge_filter(call: Invocation, word: Word) -> None:
    if word.code() is None or re.search(r"\$ENV|(?<![.\w])env\b", word.text):
        call.findings.secret("The filter can show the environment, which may hold secrets.")


@handler("forge_api")
def forge_api(call: Invocation) -> None:
    findings, site, where = call.findings, _SITES[call.names[0]], call.scope.where
    if len(call.operands) != 1:
        findings.unknown(("Runs ", where), call.line)
    has_body = call.has(*_FIELDS, "--input")
    given = call.value("-X", "--method")
    method = given.text.upper() if given else "POST" if has_body else "GET"
    for field in call.values("-F", "--field"):
        name, _, value = field.text[: field.fixed].partition("=")
        if value.startswith("@"):
            call.touch("upload", field.after(len(name) + 2))
        elif not value and field.code() is None:
            call.unexplained.append(field)  # it could turn out to name a file
    call.unexplained += [
        word for word in call.values("-H", "--header") if not word.exact or "method" in word.text.lower()
    ]
    for endpoint in call.operands:
        known = endpoint.is_placed
        if is_url(endpoint) and not _is_usual(endpoint):
            request(call, method, endpoint, has_body=has_body)
        elif endpoint.text == "graphql" and _only_queries(call):
            findings.add("read", ("Looks up data on ", where), site)
        elif method in ("GET", "HEAD") and "graphql" not in endpoint.text.lower():
            findings.add("read", ("Looks up ", f" on {site}{where}"), endpoint.text, known=known)
            if not known and "/" not in endpoint.text[: endpoint.fixed]:
                call.unexplained.append(endpoint)
            if _SECRET_ENDPOINT.search(endpoint.text):
                findings.secret(f"The answer from {endpoint.text} may hold secrets.")
        elif method == "DELETE":
            findings.add("delete", ("Deletes ", f" on {site}{where}"), endpoint.text, known=known)
        else:
            says = f"Sends a change ({method}) to ", f" on {site}{where}"
            findings.add("send", says, endpoint.text, known=known)


def _only_queries(call: Invocation) -> bool:
    fields = call.values(*_FIELDS)
    queries = [field for field in fields if field.text.startswith("query=")]
    return (
        bool(queries)
        and not call.has("--input")
        and all("=" in field.text[: field.fixed] for field in fields)
        and all(
            query.code() is not None and "mutation" not in query.text.lower() and query.text[6:7] != "@"
            for query in queries
        )
    )
