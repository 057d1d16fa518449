"""curl, wget and HTTPie, and the roles for arguments that name another machine."""

import posixpath
import re

from effects.shell import files
from effects.shell.invocation import Invocation, handler, role
from effects.shell.words import Word, joined
from effects.urls import check_host, describe_request, parse_url

_CURL_DATA = ("-d", "--data", "--data-ascii", "--data-binary", "--json", "--data-urlencode")
_CURL_BODIES = (*_CURL_DATA, "--data-raw", "-F", "--form", "--form-string", "-T", "--upload-file")
_FORM_FILE = re.compile(r"[^=]*+=[@<]")
_ENCODED_FILE = re.compile(r"[^=@]*+@")
# HTTPie's request items: name==query, name=field, name:=json, Header:value, and each with @file.
_ITEM = re.compile(r"[^:=@]*+(==@|:=@|=@|:@|==|:=|=|@|:)")


def request(call: Invocation, method: str, url: Word, *, has_body: bool = False) -> None:
    call.walker.spend()
    # The shell takes the ? of a query for a wildcard, but passes on what matches no file.
    is_known = url.is_placed and not url.picked
    describe_request(
        call.findings, method, url.text, known=is_known, has_body=has_body, where=call.scope.where
    )


def save_download(call: Invocation, path: Word) -> None:
    call.touch("output", path)
    call.walker.downloads.add(files.locate(call.scope, path).text)


def is_url(word: Word) -> bool:
    return "://" in word.text or word.text.startswith(("git@", "github.com/"))


@role("url")
def url(call: Invocation, word: Word) -> None:
    request(call, "GET", word)


@role("file_or_url")
def file_or_url(call: Invocation, word: Word) -> None:
    """One or several, with commas between them."""
    for each in [Word(text) for text in word.text.split(",")] if word.exact else [word]:
        url(call, each) if is_url(each) else call.touch("read", each)


@role("name_or_url")
def name_or_url(call: Invocation, word: Word) -> None:
    """Something that the program looks up at its usual server, unless it is an address."""
    if is_url(word):
        url(call, word)
    elif not (word.is_tame or "/" in word.text[: word.fixed] or word.exact):
        call.unexplained.append(word)


@role("server")
def server(call: Invocation, word: Word) -> None:
    """A machine of the caller's choosing. Even its name can carry data out."""
    address = parse_url(word.text)
    call.findings.add("fetch", ("Connects to ", call.scope.where), address.text, known=word.is_placed)
    host(call, word)


@role("registry")
def registry(call: Invocation, word: Word) -> None:
    """Where an install takes its packages from. A name that is filled in as it runs can carry data out."""
    if not word.exact:
        server(call, word)
        return
    call.findings.add("write", ("Takes packages from ", call.scope.where), parse_url(word.text).text)
    host(call, word)


@role("host")
def host(call: Invocation, word: Word) -> None:
    """A machine that the program's own sentence speaks of."""
    if not word.is_placed:
        call.findings.warn(f"The name {word.text} is filled in as it runs, which can carry data out.")
    elif word.exact:
        check_host(call.findings, parse_url(word.text))


@role("settings_file")
def settings_file(call: Invocation, word: Word) -> None:
    says = "Uses the settings in ", f", which can change what {call.names[0]} does{call.scope.where}"
    call.findings.add("run", says, word.text, known=word.exact)


@role("header")
def header(call: Invocation, word: Word) -> None:
    if word.text.startswith("@"):
        call.touch("upload", _rest(word, 1))
    elif "$(" in word.text or "`" in word.text:
        call.findings.warn(f"Sends a command's output in a header: {word.text}")


def _rest(word: Word, count: int) -> Word:
    return word.after(count) if word.fixed is None or count <= word.fixed else word


def _method(call: Invocation, options: tuple[str, ...], otherwise: str) -> str:
    """Of several, the gravest: with --next, each holds for another address."""
    given = [word.text.upper() for word in call.values(*options)] or [otherwise]
    return max(given, key=lambda method: (method == "DELETE", method not in ("GET", "HEAD")))


def _save(call: Invocation, folder: Word | None, name: Word) -> None:
    save_download(call, joined([folder, Word("/"), name]) if folder and name.text != "-" else name)


def _file_name(word: Word) -> Word:
    name = posixpath.basename(re.split(r"[?#]", parse_url(word.text).rest, maxsplit=1)[0]) or "index.html"
    return Word(name) if word.is_placed else Word(name, word.certainty, 0)


def _curl_upload(option: str, value: Word) -> Word | None:
    if option in ("-T", "--upload-file"):
        return value
    if option in ("-F", "--form") and (found := _FORM_FILE.match(value.text)):
        path = _rest(value, found.end())
        return Word(path.text.partition(";")[0].strip('"')) if path.exact else path
    if option in ("--data-urlencode", "--url-query") and (found := _ENCODED_FILE.match(value.text)):
        return _rest(value, found.end())
    return _rest(value, 1) if option in _CURL_DATA and value.text.startswith("@") else None


@handler("curl")
def curl(call: Invocation) -> None:
    urls, has_body = [*call.operands, *call.values("--url")], call.has(*_CURL_BODIES)
    usual = "POST" if has_body and not call.has("-G", "--get") else "GET"
    usual = "PUT" if call.has("-T", "--upload-file") else "HEAD" if call.has("-I", "--head") else usual
    method, folder = _method(call, ("-X", "--request"), usual), call.value("--output-dir")
    saves_each = call.has("-O", "--remote-name", "--remote-name-all")
    for each in urls:
        request(call, method, each, has_body=has_body)
        if saves_each:
            _save(call, folder, _file_name(each))
    if not urls:
        call.findings.unknown(("Runs ", call.scope.where), call.line)
    for name, _, value in call.options:
        if value and name in ("-o", "--output"):
            _save(call, folder, value)
        elif value and (path := _curl_upload(name, value)):
            call.touch("upload", path)


@handler("wget")
def wget(call: Invocation) -> None:
    has_body = call.has("--post-data", "--post-file", "--body-data", "--body-file")
    only_checks = call.has("--spider")
    method = _method(call, ("--method",), "POST" if has_body else "HEAD" if only_checks else "GET")
    output, folder = call.value("-O", "--output-document"), call.value("-P", "--directory-prefix")
    for each in call.operands:
        request(call, method, each, has_body=has_body)
        if not (output or only_checks):
            _save(call, folder, _file_name(each))
    if output:
        save_download(call, output)
    if not (call.operands or call.has("-i", "--input-file")):
        call.findings.unknown(("Runs ", call.scope.where), call.line)


@handler("httpie")
def httpie(call: Invocation) -> None:
    words = call.operands
    names_method = len(words) > 1 and words[0].text.isalpha() and words[0].text != "localhost"
    if not words:
        call.findings.unknown(("Runs ", call.scope.where), call.line)
        return
    address, *items = words[names_method:]
    if address.text.startswith(":"):
        address = joined([Word("localhost"), address])
    # What is piped in becomes the body.
    has_body = call.has("--raw") or any(line.exact for line in call.stdin)
    for item in items:
        found = _ITEM.match(item.text)
        has_body = has_body or not found or found[1] not in ("==", ":")
        if found and found[1].endswith("@"):
            call.touch("upload", _rest(item, found.end()))
    request(
        call, words[0].text if names_method else "POST" if has_body else "GET", address, has_body=has_body
    )
    if output := call.value("-o", "--output"):
        save_download(call, output)
    elif call.has("-d", "--download"):
        save_download(call, _file_name(address))
