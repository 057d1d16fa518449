"""Whether a search of a whole folder is likely to print the secrets that lie in it, such as a .env."""

import re
from collections.abc import Sequence
from typing import Literal

from effects.findings import Findings

Syntax = Literal["basic", "extended", "fixed"]
LONGEST_PATTERN = 2000

_CREDENTIALS = re.compile(
    r"(passw(d|or|ord)?|passphrase|secret|credential)s?(?![a-z])|(secret|api|private|access|aws|ssh).{0,6}key|(api|access|auth|github|gh).{0,6}token"
    r"|(token|key|pass|pwd)\W{0,3}=|bearer|database_url|BEGIN.{0,12}(RSA|SSH|KEY)"
    r"|(?-i:A[KS]IA|AIza|_(TOKEN|KEY|PASS)\b|\b(TOKEN|KEY)\b|\b(gh[pos]_|github_pat|glpat|xox|sk[-_]|eyJ))",
    re.IGNORECASE,
)
# Endings, and ripgrep's names for them.
_CODE = frozenset(
    """
c h cc cpp hpp cs csharp css scss dart ex exs elixir go hs html java js jsx mjs cjs kt kotlin lua md markdown
mdx php proto py pyi python r rb ruby rs rust rst scala sql svelte swift ts tsx typescript vue zig
""".split()
)
_OTHER_FILES = re.compile(r"[^*?\[]*\w\.(jsonl?|ya?ml|toml|ini|cfg|txt|csv|log|xml|sh|lock|mod)")
_KINDS = re.compile(r"\.(?:(\w+)|\{([\w,]+)\})$")
_PIECE = re.compile(r"\[\^?+\]?+(?:\[:\w++:\]|[^\]])*+\]|\\?\{[\d,]++\\?\}|\(\?[a-z]*+[:)]|\\.|.", re.DOTALL)
_WIDE_CLASS = re.compile(
    r"\[\^(?!\\x|\[:(ascii|print)| -~)|\w-\w(?<!0-\\)|=|\\[wS]|:(al|upper|lower|print|graph)"
)
# A pattern is narrow if its weakest alternative weighs this much. A digit or a common letter weighs 1.
_NARROW = 2


def check_search(
    findings: Findings,
    folder: str,
    patterns: Sequence[str],
    *,
    names: Sequence[str] = (),
    syntax: Syntax = "extended",
    inverted: bool = False,
) -> None:
    """For a search that prints content. `names` are the globs that it is narrowed to, such as *.py."""
    if _is_code(folder) or _OTHER_FILES.fullmatch(folder[-300:]) or (names and all(map(_is_code, names))):
        return
    if any(_CREDENTIALS.search(pattern[:LONGEST_PATTERN]) for pattern in patterns):
        findings.secret(f"Searches {folder} for what looks like credentials, so it may show secrets.")
    elif inverted or any(_is_wide(pattern, syntax) for pattern in patterns):
        findings.secret(f"Shows nearly every line in {folder}, where a file such as .env may hold secrets.")


def _is_code(name: str) -> bool:
    kinds = _KINDS.search(name[-200:].lower())
    return kinds is not None and _CODE.issuperset((kinds[1] or kinds[2]).split(","))


def _is_wide(pattern: str, syntax: Syntax) -> bool:
    """The pattern is weighed, never run: it could take for ever."""
    if len(pattern) > LONGEST_PATTERN:
        return True
    return any(line != "^$" and _weight(line, syntax) < _NARROW for line in pattern.split("\n"))


def _weight(pattern: str, syntax: Syntax) -> int:
    if syntax == "fixed":
        return sum(map(_weight_of_character, pattern))
    escape = "\\" if syntax == "basic" else ""
    # For each open group: its alternatives, as the weights of their pieces.
    groups: list[list[list[int]]] = [[[]]]
    for piece in _PIECE.findall(pattern):
        weights = groups[-1][-1]
        if piece == f"{escape}(" or (piece.startswith("(?") and piece.endswith(":")):
            groups.append([[]])
        elif piece == f"{escape})" and len(groups) > 1:
            inner = min(map(sum, groups.pop()))
            groups[-1][-1].append(inner)
        elif piece == f"{escape}|":
            groups[-1].append([])
        elif piece in ("*", f"{escape}?") or piece.startswith((f"{escape}{{0", f"{escape}{{,")):
            weights[-1:] = [0]
        elif piece.startswith("[") and len(piece) > 1:
            weights.append(0 if _WIDE_CLASS.search(piece) else _NARROW)
        elif not re.fullmatch(r"[.^$]|\\[wSDbB<>]|\\?\{.+|\(\?.+", piece) and piece != f"{escape}+":
            weights.append(_weight_of_character(piece))
    return sum(min(map(sum, group)) for group in groups)


def _weight_of_character(piece: str) -> int:
    return 0 if piece in ("=", "\\=") else 1 if re.fullmatch(r"(?i)[a-il-pr-w0-9_]", piece) else _NARROW
