"""What the analysers of one call write their findings to, and how those become an `Analysis`."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

from effects import parts, paths
from effects.analysis import SEVERITY, VERBS, Analysis, Effect
from effects.masking import MASK, mask_text, mask_words, words_in
from effects.parts import Draft
from effects.secret_paths import holds_secrets
from effects.settings_paths import configures as is_setting
from effects.summary import Finding, summarise
from effects.text import one_line

LONGEST_TARGET = 500
LONGEST_WARNING = 400
MOST_WARNINGS = 12
LONGEST_SEARCHED = 2000

CHANGES = ("write", "overwrite", "delete")

_OUTSIDE = "Outside the working folder:"
# Too short and plain to hold a secret or a hidden character.
_ONLY_WORDS = re.compile(r"( ?[A-Z]?[a-z]{1,10} ?)?")
_RUNS_LATER = re.compile(
    r"(^|/)(\.git/(hooks|config)|\.gitconfig|\.husky|\.github/workflows|\.claude|\.mcp\.json|\.(ba|z)shrc|\.(bash_|z)?profile"
    r"|authorized_keys|LaunchAgents)(/|$)|^/etc/(cron|sudoers|systemd|profile|ld\.so)"
)

# How much of a path a call shows: its name and size, its content, or all content below it.
Exposes = Literal["name", "content", "tree"]


def shown(text: str, length: int) -> str:
    # Masked first: a secret that was cut in half would no longer be recognised.
    return one_line(mask_text(text[: length * 20]), length)


class Findings:
    def __init__(self, cwd: str | None, private_folders: Sequence[str] = ()) -> None:
        # "." stands for a working folder that the agent did not name.
        self.cwd = paths.resolve(cwd or ".", ".")
        self.private_folders = tuple(private_folders)
        self.found: list[Finding] = []
        self.touches_secrets = False
        self.doubtful = False
        self.scripts: list[str] = []
        self.deletes: list[str] = []
        self.secret_words: set[str] = set()
        # Where paths really lead, as the agent's machine reports.
        self.links: dict[str, str] = {}
        self.drafts: list[Draft] = []
        # The part that findings go to just now, and the fields of the part that takes all others.
        self.draft: Draft | None = None
        self.rest: dict[str, str] = {}
        # A short text in which nothing is masked, so that no stretch of it needs a second look.
        self._public = ""
        self._warnings: dict[str, None] = {}
        self._outside: dict[str, None] = {}

    def add(
        self,
        verb: str,
        says: str | tuple[str, str],
        target: str,
        *,
        known: bool = True,
        lasting: bool = False,
        path: bool = False,
        configures: bool | None = None,
    ) -> None:
        """`says` is a sentence with `{}` for the target or, if it quotes the call, the parts around it.

        `lasting` marks a write that may destroy what was there. `path` says that the target is a certain path
        on the agent's machine.
        """
        before, after = says.split("{}", 1) if isinstance(says, str) else says
        if configures is None:
            configures = (
                path and verb in CHANGES and any(map(is_setting, {target, self.links.get(target, target)}))
            )
        finding = Finding(
            verb, before, target, after, None if lasting else VERBS[verb][1], known, path, configures
        )
        self.found.append(finding)
        if self.draft:
            self.draft.found.append(finding)

    def begin(self, draft: Draft) -> Draft | None:
        """Findings go to this part until `draft` is set back to what this returns."""
        outer, self.draft = self.draft, draft
        self.drafts.append(draft)
        return outer

    def adopt(self, other: "Findings", name: str | None) -> None:
        """Takes over what was found in a field that may run on any machine. With `name`, its parts too."""
        anywhere = {id(each): each._replace(path=False) for each in other.found}
        self.found += anywhere.values()
        if name is None:
            return
        claimed = {id(each) for draft in other.drafts for each in draft.found}
        others = [each for each in other.found if id(each) not in claimed]
        for draft in other.drafts + [Draft(name, parts.UNREADABLE, "", others)] * bool(others):
            found = [anywhere[id(each)] for each in draft.found]
            self.drafts.append(Draft(name, draft.text, draft.subcommand, found, draft.more))

    def unknown(self, says: str | tuple[str, str], target: str) -> None:
        """Something that can't be seen into, which makes the call at least opaque."""
        self.add("run", says, target, known=False)

    def warn(self, text: str) -> None:
        self._warnings[text] = None

    def secret(self, warning: str) -> None:
        self.touches_secrets = True
        self.warn(warning)

    def doubt(self, warning: str) -> None:
        self.doubtful = True
        self.warn(warning)

    def is_secret(self, path: str, *, glob: bool = False, recursive: bool = False) -> bool:
        return holds_secrets(path, glob=glob, recursive=recursive, private_folders=self.private_folders)

    def check_path(
        self, verb: str, path: str, exposes: Exposes, *, glob: bool = False, local: bool = True
    ) -> None:
        """Warn of a resolved path that holds secrets or lies outside the working folder."""
        only_lists = verb == "read" and exposes == "name"
        if not only_lists and self.is_secret(path, glob=glob, recursive=exposes == "tree"):
            self.secret(f"{'Touches' if exposes == 'name' else 'Reads'} {path}, which may hold secrets.")
        if verb == "write" and _RUNS_LATER.search(path):
            self.warn(f"What is written to {path} can run later, or let someone in.")
        if local and not paths.is_inside(path, self.cwd):
            self._outside[path] = None

    def worst(self, since: int = 0) -> int:
        return max((SEVERITY[VERBS[each.verb][0]] for each in self.found[since:]), default=0)

    def describe(self, text: str, analyser: Callable[["Findings", str], object]) -> None:
        """Runs the analyser, and keeps what is masked in the text out of all that is said about it."""
        analyser(self, text)
        secrets: list[str] = []

        def stand_in(secret: str) -> str:
            secrets.append(secret)
            return "secret"

        masked = mask_text(text, stand_in)
        if not secrets:
            self._public = text if len(text) <= LONGEST_SEARCHED else ""
            return
        # What is said without the secrets too must stay, or a password such as "Deletes" could hide it.
        without = Findings(self.cwd, self.private_folders)
        analyser(without, masked)
        said = (f"{each.before}{each.target}{each.after}" for each in without.found)
        public = " ".join([masked, *said, *without._warnings, _OUTSIDE, *without._outside])
        self.secret_words |= words_in(" ".join([text, *secrets])) - words_in(public)

    def shown(self, text: str, length: int) -> str:
        if self.secret_words:
            text = mask_words(mask_text(text[: length * 20]), self.secret_words)
        elif text in self._public:
            return one_line(text, length)
        return shown(text, length)

    def _is_inside(self, path: str) -> bool:
        if path in self.links and not paths.is_inside(self.links[path], self.cwd):
            return False
        return paths.is_inside(path, self.cwd) and paths.is_project(self.cwd)

    def _masked(self, text: str) -> str:
        if self.secret_words:
            return mask_words(mask_text(text), self.secret_words)
        return text if text in self._public else mask_text(text)

    def _shown_finding(self, finding: Finding) -> Finding:
        verb, before, target, after, reversible, known, path, configures = finding
        said = self.shown(target, LONGEST_TARGET)
        if said != target:
            # A rule would judge another text than the one that counts.
            known, path = known and not (MASK in said or said.endswith("…")), False
        path = path and paths.is_absolute(target)
        return Finding(
            verb, self._wording(before), said, self._wording(after), reversible, known, path, configures
        )

    def _wording(self, text: str) -> str:
        """The words around a target may quote the call too."""
        if not self.secret_words and _ONLY_WORDS.fullmatch(text):
            return text
        return self.shown(f"|{text}|", LONGEST_TARGET)[1:].removesuffix("|")

    def analysis(self, parameters: dict[str, Any], **display: Any) -> Analysis:
        """`parameters` and `display` must be masked already."""
        found = [self._shown_finding(each) for each in dict.fromkeys(self.found)]
        if self._outside:
            first, *others = self._outside
            more = f" and {len(others):,} more" if others else ""
            self.warn(f"{_OUTSIDE} {first}{more}.")
        warnings = [self.shown(text, LONGEST_WARNING) for text in list(self._warnings)[:MOST_WARNINGS]]
        if len(self._warnings) > MOST_WARNINGS:
            warnings.append(f"And {len(self._warnings) - MOST_WARNINGS:,} more warnings.")
        effects = [
            Effect(
                each.verb,
                each.target,
                each.before + each.name + each.after,
                each.reversible,
                each.known,
                each.path,
                each.path and self._is_inside(each.target),
                each.configures,
            )
            for each in found
        ]
        return Analysis(
            max((VERBS[each.verb][0] for each in found), key=SEVERITY.__getitem__, default="read"),
            summarise(found),
            parameters,
            effects,
            warnings,
            self.touches_secrets,
            self.doubtful,
            parts.finished(self.drafts, self.rest, self.found, self._masked),
            scripts=list(dict.fromkeys(self.scripts)),
            deletes=list(dict.fromkeys(self.deletes)),
            **display,
        )
