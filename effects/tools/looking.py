"""Read, Glob and Grep."""

import re

from effects import paths
from effects.searches import check_search
from effects.tools import reports
from effects.tools.use import Use

MOST_PATTERNS = 200
LONGEST_PATTERN = 4096

_BRACES = re.compile(r"\{([^{}]*)\}")
_CLIMBS_AFTER_WILDCARD = re.compile(r"[^*?\[]*+.*/\.\.(/|$)", re.DOTALL)


def locate(use: Use, name: str) -> str:
    """Makes the field an absolute path. Claude's tools trim a path before they use it."""
    written = (use.get(name) or ".").replace("\ufeff", " ").strip()
    if written[:2] in ("\\\\", "//"):
        use.findings.doubt(f"{written} may be on another machine.")
    path = paths.resolve(written, use.findings.cwd)
    if name not in use.unusable:
        use.values[name] = use.findings.rest[name] = path
    return path


def read(use: Use) -> None:
    path = locate(use, "file_path")
    use.findings.add("read", "Reads {}", path, path=True)
    use.findings.check_path("read", path, "content")
    reports.file_report(use, path, "read", "content")


def glob(use: Use) -> None:
    findings, folder, pattern = use.findings, locate(use, "path"), use.values["pattern"]
    findings.add("read", "Lists files that match {}", paths.resolve(pattern.strip(), folder))
    for each in _alternatives(use, [pattern.strip()]):
        path = paths.resolve(each, folder)
        findings.check_path("read", path, "name", glob=True)
        # Only names come back, so it takes a pattern that aims at secrets, not one that may pass some.
        aimed = "/".join(name for name in path.split("/") if name not in ("*", "**"))
        if findings.is_secret(aimed, glob=True):
            findings.secret(f"Looks for {path}, which may hold secrets.")
        if _CLIMBS_AFTER_WILDCARD.match(each):
            findings.doubt(f"Where {each} leads is only known when it runs.")


def grep(use: Use) -> None:
    findings, folder, names = use.findings, locate(use, "path"), use.get("glob") or ""
    only = f", in files named {names}" if names else ""
    findings.add("read", ("Searches ", f" for “{use.values['pattern']}”{only}"), folder, path=True)
    findings.check_path("read", folder, "tree")
    reports.file_report(use, folder, "read", "tree")
    if use.get("output_mode") == "content":
        kinds = [each for each in re.split(r"\s+|,(?![\w,]{0,99}\})", names) if each and each[0] != "!"]
        kinds += [f"*.{kind}"] if (kind := use.get("type")) else []
        check_search(findings, folder, [use.values["pattern"]], names=kinds)
    # Several globs are parted by spaces or commas, and one that starts with ! only leaves files out.
    for alternative in _alternatives(use, names.split()):
        for each in alternative.split(","):
            if each and not each.startswith("!"):
                path = paths.resolve(f"./{each}", folder)
                findings.check_path("read", path, "content", glob=True)
                if each.startswith(("/", "~")):
                    findings.check_path("read", paths.resolve(each, folder), "content", glob=True)


def _alternatives(use: Use, patterns: list[str]) -> list[str]:
    """`*.{ts,pem}` is `*.ts` and `*.pem`."""
    plain: list[str] = []
    for _ in range(MOST_PATTERNS):
        if not patterns or len(patterns[-1]) > LONGEST_PATTERN:
            break
        pattern = patterns.pop()
        if braces := _BRACES.search(pattern):
            before, after = pattern[: braces.start()], pattern[braces.end() :]
            patterns += (before + choice + after for choice in braces[1].split(","))
        else:
            plain.append(pattern)
    if patterns or sum(pattern.count(",") for pattern in plain) > MOST_PATTERNS:
        use.findings.secret("The file pattern is too large to check, so it may reach secrets.")
        return []
    return plain[::-1]
