"""Where in a text the literal secrets are.

The text may be a command whose author wants part of it unseen. So where a secret can't be told from something
that acts, it is left to show.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from effects.secret_names import is_secret_name, may_be_secret_name

Span = tuple[int, int]

# Each pattern stands behind a few plain words, so that ordinary text costs one search.
_NAME_HINT = "pass|pw|secret|token|key|auth|cred|cookie|sig|cv[vc]|otp"
_SHAPE_HINT = (
    r"gh[pousr]_|github_pat_|gl[a-z]{2,3}-|xox|xapp-|[sr]k[-_]|whsec_|a[ks]ia|aiza|ya29|gocspx|eyj|npm_|pypi-|hf_"
    r"|sg\.|shp|do[opr]_v1|dckr_|hv[sb]\.|lin_api|dapi|:aa|hooks|signoff_"
)
_LEAD_HINT = r"bearer|identified|mysql|maria|mongo|redis|login|curl|zip|sqlcmd|7z"
_names_hinted, _shapes_hinted = re.compile(_NAME_HINT).search, re.compile(_SHAPE_HINT).search
_leads_hinted = re.compile(f"{_LEAD_HINT}|pass|secret|token|key").search
_hinted = re.compile(f"{_NAME_HINT}|{_SHAPE_HINT}|{_LEAD_HINT}|@").search

_SHAPES = re.compile(
    r"""(?:(?<![\w-])|(?<=\\[nt]))(?:
      gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{22,} | gl(?:pat|rt|dt|ptt)-[\w-]{20,}
    | (?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{9,} | sk-(?:ant|proj|svcacct|admin|or|live|test)-[\w-]{16,}
    | sk-[A-Za-z0-9]{20,} | [sr]k_(?:live|test)_[A-Za-z0-9]{10,} | whsec_[A-Za-z0-9]{20,}
    | A[KS]IA[A-Z0-9]{16}\b | AIza[\w-]{35} | ya29\.[\w-]{20,} | GOCSPX-[\w-]{20,}
    | eyJ[\w-]{8,}+\.eyJ[\w-]{4,}+\.[\w-]{16,} | (?:npm|hf|gsk|lin_api)_[A-Za-z0-9]{30,} | pypi-AgE[\w-]{30,}
    | SG\.[\w-]{16,}+\.[\w-]{16,} | shp(?:at|ca|pa|ss)_[a-f0-9]{32} | do[opr]_v1_[a-f0-9]{64}
    | dckr_pat_[\w-]{20,} | hv[sb]\.[\w-]{24,} | dapi[a-f0-9]{32} | AGE-SECRET-KEY-1[A-Z0-9]{50,}
    | signoff_[\w-]{40,}
    | hooks\.slack\.com/services/\w++/\w++/(?P<slack>\w{16,})
    | discord(?:app)?\.com/api/webhooks/\d++/(?P<discord>[\w-]{30,})
    | (?:bot)?\d{8,10}:(?P<telegram>AA[\w-]{33})
    )""",
    re.VERBOSE | re.ASCII,
)

# Only lines that look like key material: `reboot` and `/sbin/halt` are valid base64 too.
_BREAK = r"(?:\s|\\[rn]){1,40}+-?"
_KEY_LINE = r"(?=(?:[a-z0-9+/]*+[A-Z]){4})[A-Za-z0-9+/]{20,}+={0,2}"
_LAST_KEY_LINE = r"(?:[A-Za-z0-9+/]{1,19}+={1,2}|(?=[a-z0-9+/]*+[A-Z])[A-Za-z0-9+/]{4,19}+)"
_KEY_BLOCK = re.compile(
    rf"-----BEGIN [A-Z0-9 ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_BREAK}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,100}}+){{0,4}}(?:{_BREAK})?"
    rf"({_KEY_LINE}(?:{_BREAK}{_KEY_LINE})*+(?:{_BREAK}{_LAST_KEY_LINE}(?={_BREAK}[-=]))?)"
)

_URL_PASSWORD = re.compile(r"""://[^\s/?#\\:'"]*+:([^\s/?\\'"]+)@|://([A-Za-z0-9]{32,}+)@""")
_NAMED = re.compile(
    r"""(?<![\w./-])(?P<name>[\w.-]++)(?:
      (?P<assigned>=(?![=~]))
    | (?P<closed>\\?["']\]?)?(?:[ \t]*+(?::=|=>|:(?![:/])|=(?![=~]))[ \t]*+)
    | >(?=[^<>\s]{1,200}+</(?P=name)>)
    | (?P<option>[ \t]++)(?=[^\s-])(?<=[ \t])
    )""".replace(r"(?P<name>[\w.-]++)", rf"(?=[\w.-]*?(?i:{_NAME_HINT}))(?P<name>[\w.-]++)"),
    re.VERBOSE | re.ASCII,
)
_SAME_COMMAND = r"\b[^\n;|&]{0,200}?[ \t]"
# What comes right before a secret that has no name of its own.
_LEADS = re.compile(
    rf"""\b(?:
      (?:mysql|mariadb)[a-z-]*{_SAME_COMMAND}-p | 7z[az]?{_SAME_COMMAND}-p
    | (?:sshpass|(?:docker|podman|az|oc|registry)[ ]login|mongo[a-z]*){_SAME_COMMAND}-p[ ]?
    | redis-cli{_SAME_COMMAND}-a[ ] | (?:zip|unzip|sqlcmd){_SAME_COMMAND}-P[ ]
    | curl{_SAME_COMMAND}(?:-[a-zA-Z]{{0,4}}u[ ]?|--(?:proxy-)?user[ =])["']?[\w.@+/-]{{0,100}}+:
    | gh[ ]secret[ ]set{_SAME_COMMAND}(?:-b[ ]|--body[ =])
    | git[ ]config{_SAME_COMMAND}[\w-]{{1,40}}+\.[\w.-]{{0,100}}?(?i:pass|password|secret|token)[ ](?=[^\s-])
    | pass(?:in|out)?[ ]["']?pass:
    | (?i:identified[ ](?:with[ ]\w{{1,40}}[ ])?by|password)[ ]+(?=')
    | echo[ ](?:-n[ ])?(?=[^\s|]{{1,200}}+[ ]?\|[^\n;|&]{{0,200}}?--(?:password-stdin|with-token))
    | (?P<prose>(?i:bearer|(?:password|passphrase|token|secret|api[ ]key)(?:[ ]is)?)[ ](?=[^\s-]))
    )""",
    re.VERBOSE | re.ASCII,
)
_SCHEME = re.compile(r"""(?i)(\\?["'])?(?:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm)[ ]+""")
_COOKIE = re.compile(r"""(?:\\?["']|;[ ]?)?[\w.-]{1,100}+=(?!=|["'\s]|$)""")
_COOKIE_ATTRIBUTE = re.compile(r"(?i);[ ]?(?:path|domain|expires|max-age|samesite)=")

# A run of characters that can't end a word, start a command, expand, or lead on to a host or another folder.
_INERT = re.compile(
    r"""(?:[^\s\x00-\x1f\x7f-\U0010ffff'"`\\;&|<>(){}\[\]$,@/]|[^\W\x00-\x7f]
    | \$(?![A-Za-z_({\[@*'"]) | ,(?=\w)(?![\w.-]{1,40}[=:]) | @(?![\w-]{1,63}(?:\.[A-Za-z0-9]|[:/]))
    | /(?!\.\.))++""",
    re.VERBOSE,
)
_QUOTE = re.compile(r"""\\?["']""")
_ACTS = re.compile(r"\$[({]|`|[<>]\(|[\x00-\x1f\x7f]|^-|\s-|\s[/~]")
_OPERATOR = re.compile(r"[;&|<>]")
_EXPANSION = re.compile(r"\$\{?([A-Za-z_]\w*)")
_PLACE = re.compile(
    r"""(?:~|\.{1,2})?/|[A-Za-z]:[\\/]|[a-z][a-z0-9+.-]{0,20}:(?:/|$)|[@*]|~$|\.{1,2}$
    | (?:[a-z0-9_.-]++/)++[a-z0-9_.*-]*+$ | (?:localhost|\d{1,3}(?:\.\d{1,3}){3})(?::\d+)?(?:/|$)
    | [\w.-]{1,253}\.(?:com|org|net|io|dev|co|ai|app|cloud|local|internal|example|test|invalid|[a-z]{2}
        |json|ya?ml|toml|txt|pem|key|env|conf|ini|crt|p12|sql|csv|log)(?::\d+)?(?:/|$)""",
    re.VERBOSE,
)
_NO_VALUE = re.compile(
    r"(?i)true|false|yes|no|on|off|null|none|nil|undefined|required|optional|str|string|int|bool|bytes|text|any"
    r"|bearer|basic|include|omit|\[secret(?:-[0-9a-f]+)?\]|<[\w -]+>|\{\{.*\}\}|%\w+%|%s|\?|\$\d|\$\w+"
)
_IDENTIFIER = re.compile(r"[A-Za-z_.]+")
_REMOVING = re.compile(r"(?<![\w-])(?:rm|rmdir|unlink|shred|mv|kill|pkill|truncate)[ \t][^\n;|&]*$")
# With one of these in the text, what is quoted may be read as a command after all.
_READS_AGAIN = re.compile(
    r"(?<![\w.-])(?:eval|ssh|watch|su|trap|alias|parallel|(?:ba|z|da|k)?sh)(?![\w.-])|<<"
)
_QUOTING = re.compile(
    r"""(?m)^[ \t]*+\#.*|\\.|('[^'\n]*+'|"(?:[^"\\\n`$]|\\.|\$(?![({])|\$\{\w+\})*+")|(?P<lost>\$'|['"`])"""
)
_LINE_START = re.compile(r"""(?:^|\n|\\n|["'{,])[ \t<>+*-]*\Z""")
LONG_VALUE = 256


def looks_generated(value: str, length: int = 6) -> bool:
    return len(value) >= length and bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))


def looks_random(value: str) -> bool:
    return any(looks_generated(run, 16) for run in re.findall(r"[A-Za-z0-9+%]{16,}", value[:LONG_VALUE]))


def is_literal(value: str) -> bool:
    """False for what stands for a value, runs something, or names a path or a host."""
    if not value.strip() or _NO_VALUE.fullmatch(value[:LONG_VALUE]) or _ACTS.search(value):
        return False
    if _OPERATOR.search(value) and " " in value:
        return False
    return not _PLACE.match(value) or bool(re.fullmatch(r"(?=.*[A-Z].*\d)/[A-Za-z0-9+/]{39}", value[:41]))


def secret_spans(text: str, name: str = "") -> list[Span]:
    """In order, and apart. `name` is that of the field whose value `text` is."""
    lowered = text.lower()
    if not name and not _hinted(lowered):
        return []
    merged: list[Span] = []
    for start, end in sorted(_Search(text).spans(lowered, name)):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


class _Search:
    def __init__(self, text: str) -> None:
        self.text = text
        self._value_starts: set[int] = set()
        self._read_to = 0

    def spans(self, lowered: str, name: str) -> Iterator[Span]:
        text = self.text
        if name:
            yield from self._field(name)
        if _shapes_hinted(lowered) or "age-secret" in lowered:
            yield from (match.span(match.lastgroup or 0) for match in _SHAPES.finditer(text))
        if "PRIVATE KEY" in text:
            yield from (match.span(1) for match in _KEY_BLOCK.finditer(text))
        if "@" in text and "://" in text:
            for match in _URL_PASSWORD.finditer(text):
                yield from self._enclosed(*match.span(match.lastindex or 0))
        if _leads_hinted(lowered):
            for match in _LEADS.finditer(text):
                for start, end in self._value(match.end()):
                    if not match["prose"] or self._is_secret_in_prose(match[0], start, end):
                        yield start, end
        if _names_hinted(lowered):
            self._read_to = 0
            found = [(match["name"], span) for match in _NAMED.finditer(text) for span in self._named(match)]
            used = self._variables_that_act() if found else set()
            for variable, (start, end) in found:
                value = text[start:end]
                if variable not in used or (looks_generated(value) and " " not in value):
                    yield start, end

    def _field(self, name: str) -> Iterator[Span]:
        if "cookie" in name.lower() and _COOKIE.match(self.text):
            yield from self._cookies(0, certain=True)
            return
        scheme = _SCHEME.match(self.text)
        start, end = scheme.end() if scheme else 0, len(self.text.rstrip())
        if is_literal(self.text[start:end]):
            yield start, end
        else:
            yield from self._bare(start)

    def _named(self, match: re.Match[str]) -> Iterator[Span]:
        name, at = match["name"], match.end()
        if match["option"] and not (name.startswith("-") or "_" in name):
            return
        if not is_secret_name(name):
            if may_be_secret_name(name) and not match["option"]:
                yield from (span for span in self._value(at) if looks_random(self.text[slice(*span)]))
            return
        if "cookie" in name.lower() and _COOKIE.match(self.text, at):
            yield from self._cookies(at, certain=False)
        elif not match["assigned"] and self._is_removed(at):
            return
        elif scheme := _SCHEME.match(self.text, at):
            if scheme[1] or not match["assigned"]:  # TOKEN=basic reboot
                yield from self._value(scheme.end())
        else:
            yield from (span for span in self._value(at) if self._fits(match, *span))

    def _fits(self, match: re.Match[str], start: int, end: int) -> bool:
        """Whether what follows a secret's name is its value, rather than code or the next word."""
        name, value = match["name"], self.text[start:end]
        if match["option"] and (name == "--secret" or not name.startswith("-")):
            return looks_generated(value, 8)
        if start > match.end():  # quoted
            return True
        if self.text[end : end + 1] in ("(", "[") and _IDENTIFIER.fullmatch(value):
            return False
        if _IDENTIFIER.fullmatch(value) and (value == name or ("." in value and is_secret_name(value))):
            return False
        if match["assigned"] or match["option"] or match[0].endswith(">"):
            return True
        before = self.text[max(match.start() - 40, 0) : match.start()]
        if match[0].endswith(":"):  # also an image's tag, or part of a resource's name
            return looks_generated(value) and not before.endswith(":")
        if not _IDENTIFIER.fullmatch(value):
            return True
        alone = self.text[end : end + 1] in ("", "\n", "\r", "\\", '"', "'")
        return alone and bool(_LINE_START.search(before))

    def _is_secret_in_prose(self, lead: str, start: int, end: int) -> bool:
        shortest = 16 if lead.lower() in ("secret ", "token ") else 6
        value = self.text[start:end]
        plausible = looks_random(value) if shortest == 16 else looks_generated(value, shortest)
        return plausible and not self._is_removed(start)

    def _is_removed(self, at: int) -> bool:
        return bool(_REMOVING.search(self.text, max(at - 200, 0), at))

    def _cookies(self, at: int, *, certain: bool) -> Iterator[Span]:
        first = True
        while (pair := _COOKIE.match(self.text, at)) and not _COOKIE_ATTRIBUTE.match(self.text, at):
            value = _INERT.match(self.text, pair.end())
            if not value or pair.end() < self._read_to:
                return
            # Outside quotes, `; NAME=value` may be the next command.
            sure = first or certain or looks_generated(value[0]) or self._quote_around(*value.span())
            if sure and is_literal(value[0]):
                yield value.span()
            self._read_to = at = value.end()
            first = False

    def _value(self, at: int) -> Iterator[Span]:
        if at < self._read_to:
            return
        quote = _QUOTE.match(self.text, at)
        start = quote.end() if quote else at
        self._value_starts.add(start)
        if quote and (end := self._closing(quote[0], start)) >= 0:
            yield from self._enclosed(start, end)
        else:
            yield from self._bare(start)

    def _closing(self, quote: str, start: int) -> int:
        end = self.text.find(quote, start, start + 16 * LONG_VALUE)
        while quote == '"' and end > start and self.text[end - 1] == "\\":
            end = self.text.find(quote, end + 1, start + LONG_VALUE)
        return end

    def _enclosed(self, start: int, end: int) -> Iterator[Span]:
        """All of a value whose end is marked, if nothing in it can act. Otherwise only its harmless start."""
        value = self.text[start:end]
        inert = _INERT.fullmatch(value)
        quote = "" if inert else self._quote_around(start, end)
        expands = quote == '"' and _EXPANSION.search(value)
        if (inert or (quote and not expands)) and is_literal(value):
            yield start, end
        elif not inert:
            yield from self._bare(start, end)

    def _bare(self, start: int, limit: int | None = None) -> Iterator[Span]:
        if value := _INERT.match(self.text, start, len(self.text) if limit is None else limit):
            if len(value[0]) > LONG_VALUE:
                self._read_to = value.end()  # or a chain of names would have it read again for each
            if is_literal(value[0]):
                yield value.span()

    def _quote_around(self, start: int, end: int) -> str:
        place = bisect_right(self._quoted, (start, 0)) - 1
        return self.text[self._quoted[place][0]] if place >= 0 and end < self._quoted[place][1] else ""

    @cached_property
    def _quoted(self) -> list[Span]:
        """What a shell would surely take as quoted. A quote mark alone may be a closing one."""
        found: list[Span] = []
        if not _READS_AGAIN.search(self.text):
            for match in _QUOTING.finditer(self.text):
                if match["lost"]:
                    break
                if match[1]:
                    found.append(match.span())
        return found

    def _variables_that_act(self) -> set[str]:
        """Those used anywhere but where a secret belongs, as in `TOKEN=data; rm -r $TOKEN`."""
        return {use[1] for use in _EXPANSION.finditer(self.text) if use.start() not in self._value_starts}
