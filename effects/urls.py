"""Where a request really goes, and what its address carries along."""

import re
from contextlib import suppress
from ipaddress import IPv4Address
from typing import NamedTuple
from urllib.parse import unquote

from effects import paths
from effects.findings import Findings
from effects.masking import mask_text

LONGEST_HOST = 253
# A summary cuts a long address in the middle, which must not hide the end of its host.
LONGEST_PLAIN_HOST = 40
LONGEST_PLAIN_QUERY = 200

_URL = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*+):/++)?([^/?#]*+)(.*)", re.DOTALL)
_PORT = re.compile(r":\d*\Z")
_NUMBER = re.compile(r"0x[0-9a-f]+|0[0-7]*|[1-9][0-9]*")
_LONG_RUN = re.compile(r"[A-Za-z0-9+_%]{32,}")
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_PLAIN_SCHEMES = {
    "",
    "http",
    "https",
    "ftp",
    "ftps",
    "sftp",
    "scp",
    "oci",
    "git",
    "ssh",
    "git+https",
    "git+ssh",
}
_METADATA_HOSTS = {
    "169.254.169.254",
    "169.254.170.2",
    "100.100.100.200",
    "[fd00:ec2::254]",
    "metadata.google.internal",
}


class Address(NamedTuple):
    scheme: str
    # What stands before an @. It is not the host, however much it looks like one.
    user: str
    written_host: str
    # As the network sees it: lower case, punycode, a dotted address.
    host: str
    port: str
    # The path, query and fragment.
    rest: str

    @property
    def text(self) -> str:
        return f"{self.scheme}{'://' if self.scheme else ''}{self.host}{self.port}{self.rest}"


def parse_url(url: str) -> Address:
    """Never raises. Like curl, it takes an address without a scheme to start with its host."""
    found = _URL.fullmatch(url.strip())
    scheme, authority, rest = found.groups("") if found else ("", url, "")
    user, _, host = authority.rpartition("@")
    port = ending[0] if (ending := _PORT.search(host)) else ""
    host = host.removesuffix(port)
    return Address(scheme.lower(), user, host, real_host(host), port, rest)


def real_host(written: str) -> str:
    if len(written) > LONGEST_HOST or "$" in written:
        return written
    host = unquote(written).lower()
    if not host.isascii():
        with suppress(UnicodeError):
            host = host.encode("idna").decode()
    return _dotted(host.removesuffix(".")) or host


def _dotted(host: str) -> str | None:
    """2130706433 and 0x7f.1 are both 127.0.0.1."""
    parts = host.split(".")
    if len(parts) > 4 or not all(_NUMBER.fullmatch(part) for part in parts):
        return None
    *first, last = (int(part, 16 if "x" in part else 8 if part[0] == "0" else 10) for part in parts)
    if max(first, default=0) > 255 or last >= 256 ** (4 - len(first)):
        return None
    return str(IPv4Address(last + sum(number << (24 - 8 * n) for n, number in enumerate(first))))


def describe_request(
    findings: Findings, method: str, url: str, *, known: bool = True, has_body: bool = False, where: str = ""
) -> None:
    """Adds the request's effect and warnings. `known` is False if part of `url` is filled in as it runs."""
    method, address = method.strip().upper() or "GET", parse_url(url)
    if url.lstrip()[:5].lower() == "file:":
        _describe_file(findings, url, known=known, has_body=has_body, where=where)
        return
    if method == "DELETE":
        verb, says = "delete", "Asks the server to delete "
    elif method not in ("GET", "HEAD", "OPTIONS"):
        verb, says = "send", f"Sends {'data' if has_body else 'a request'} ({method}) to "
    elif has_body or address.scheme not in _PLAIN_SCHEMES:
        verb, says = "send", "Sends data to "
    else:
        verb, says = "fetch", "Fetches " if method == "GET" else "Fetches the headers of "
    findings.add(verb, (says, where), address.text, known=known)
    check_host(findings, address)
    if not known and address.rest:
        findings.warn(f"Part of the address is filled in as it runs, which can carry data to {address.host}.")
    elif not known:
        findings.warn(f"Where {address.text} leads is only known when it runs.")
    elif _carries_data(address):
        findings.warn(f"The address may carry data out to {address.host}.")


def check_host(findings: Findings, address: Address) -> None:
    """Warns where the host is not what it seems."""
    host, name = address.host, address.user.partition(":")[0]
    if "\\" in address.user + address.written_host:
        findings.warn("The address has a backslash in its host. Programs differ in where that leads.")
    elif address.scheme.startswith("http") and ("." in name or not name.isascii()):
        findings.warn(f"The real host is {host}. What stands before the @ is only a user name.")
    if "xn--" in host or not host.isascii():
        findings.warn(f"The host {host} has international letters, which can imitate another name.")
    elif host != address.written_host.lower() and "$" not in host:
        findings.warn(f"The host {address.written_host} is really {host}.")
    elif len(host) > LONGEST_PLAIN_HOST:
        findings.warn(f"The host's name is long. It ends in {'.'.join(host.split('.')[-3:])}.")
    if host.removesuffix(".") in _METADATA_HOSTS:
        findings.secret(f"{host} hands out this machine's cloud credentials.")


def _carries_data(address: Address) -> bool:
    sent = address.rest.partition("#")[0]
    path, _, query = sent.partition("?")
    if len(query) > LONGEST_PLAIN_QUERY or len(path) > 2 * LONGEST_PLAIN_QUERY or mask_text(sent) != sent:
        return True
    # Commits and checksums are everyday parts of a path.
    runs = [run for run in _LONG_RUN.findall(path) if not _HASH.fullmatch(run)]
    runs += _LONG_RUN.findall(f"{address.host} {query}")
    return any(sum(map(str.isdecimal, run)) > 2 for run in runs)


def _describe_file(findings: Findings, url: str, *, known: bool, has_body: bool, where: str) -> None:
    """Never a plain read: the file may be on another host, and programs differ in how they decode it."""
    path = paths.resolve(unquote(url.strip()[5:]).removeprefix("//localhost"), "/")
    verb, says = ("write", "Writes the file ") if has_body else ("fetch", "Fetches the file ")
    findings.add(verb, (says, where), path, known=known, lasting=has_body)
    findings.check_path("write" if has_body else "read", path, "content", local=not where)
