"""What a shell remembers from one command to the next."""

import re
from dataclasses import dataclass, field, replace

from effects import paths
from effects.shell.syntax import Unreadable
from effects.shell.words import Certainty, Word, unknown

MOST_VARIABLES = 100
LONGEST_VALUE = 100_000
LONGEST_FOLDER = 4096
MOST_OTHER_CWDS = 32
_FOLDER = "."

# Set by the system, not by whoever wrote the command. Any other inherited variable may hold anything.
_INHERITED_NUMBERS = {
    "?",
    "$",
    "#",
    "!",
    "RANDOM",
    "UID",
    "EUID",
    "PPID",
    "SECONDS",
    "LINENO",
    "COLUMNS",
    "LINES",
}
_INHERITED_NAMES = {"USER", "LOGNAME", "HOSTNAME", "SHELL", "TMPDIR", "PATH", "OLDPWD", "GOPATH", "GOROOT"}
_INHERITED_NAMES |= {"JAVA_HOME", "VIRTUAL_ENV", "OSTYPE", "TERM", "LANG"}

# Harmless in any program's environment.
_HARMLESS = re.compile(
    r"LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|COLUMNS|LINES|CI|NO_COLOR|FORCE_COLOR|CLICOLOR(_FORCE)?|TIME_STYLE|BLOCK_?SIZE"
    r"|DEBIAN_FRONTEND|AWS_PROFILE|AWS_(DEFAULT_)?REGION|GIT_OPTIONAL_LOCKS|GIT_TERMINAL_PROMPT|GH_REPO|GOOS|GOARCH"
    r"|PG(PASSWORD|USER|DATABASE)|MYSQL_PWD|(GH|GITHUB)_TOKEN|GREP_COLORS?|LS_COLORS|MANWIDTH|NODE_ENV|CGO_ENABLED"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|UTF8|HASHSEED)|RUST_BACKTRACE|GIT_CONFIG_NOSYSTEM"
)
# Steers the shell, or may be exported already, so that even a plain assignment reaches programs.
_STEERING = re.compile(
    r"(CD|F|MAN|GO|PYTHON|NODE_|CLASS|INFO|XDG_.*|MODULE_|LOC|NLS|GCONV_|AWK|AWKLIB)?PATH|.*PAGER|.*EDITOR|VISUAL|BROWSER"
    r"|IFS|HOME|ENV|PWD|OLDPWD|USER|LOGNAME|HOSTNAME|SHELL(OPTS)?|TMPDIR|TERM.*|PS\d|PROMPT.*|RANDOM|SECONDS|LINENO|OPTIND"
    r"|HIST.*|MAIL.*|(GLOB|EXEC)IGNORE|POSIXLY_CORRECT|TAPE|GOROOT|GOFLAGS|VIRTUAL_ENV|OSTYPE|NULLCMD|READNULLCMD|ZDOTDIR"
    r"|(LD|DYLD|GIT|GH|AWS|DOCKER|HELM|TF|SSH|SUDO|XDG|NPM|PIP|CARGO|RUSTC|CLOUDSDK|AZURE|SYSTEMD|CURL|RIPGREP|MYSQL)_.*"
    r"|(BASH|LESS|KUBE|PG|PYTHON|PERL|RUBY|MAN).*|.*_(HOME|OPTS|OPTIONS|PROXY|ASKPASS|CONFIG)|.*_proxy|npm_.*|(cd|f|module_)?path"
)


def is_harmless_in_environment(name: str, value: Word) -> bool:
    return bool(_HARMLESS.fullmatch(name)) or (
        name.endswith("PAGER") and value.exact and value.text in ("", "cat")
    )


def steers_the_shell(name: str) -> bool:
    return bool(_STEERING.fullmatch(name))


@dataclass(slots=True)
class Scope:
    # None once it can't be told.
    cwd: str | None
    variables: dict[str, Word] = field(default_factory=dict)
    # Where commands run instead if an earlier step failed and nothing stopped them.
    other_cwds: tuple[str, ...] = ()
    # Such as " on web-1", for a command that runs somewhere else.
    where: str = ""
    privileged: bool = False
    # Every value that a variable, or the folder, has had in this shell.
    history: list[tuple[str, Word]] = field(default_factory=list)
    # This one command's input is a pipe.
    piped: bool = False

    def copy(self) -> "Scope":
        return Scope(
            self.cwd, dict(self.variables), self.other_cwds, self.where, self.privileged, self.history
        )

    def subshell(self) -> "Scope":
        return Scope(self.cwd, dict(self.variables), self.other_cwds, self.where, self.privileged)

    def child_process(self) -> "Scope":
        return Scope(self.cwd, {}, self.other_cwds, self.where, self.privileged)

    def become(self, other: "Scope") -> None:
        self.cwd, self.variables, self.other_cwds = other.cwd, other.variables, other.other_cwds

    def assign(self, name: str, value: Word) -> None:
        if len(self.variables) >= MOST_VARIABLES and name not in self.variables:
            raise Unreadable("very many variables")
        self.variables[name] = value if len(value.text) <= LONGEST_VALUE else unknown(f"${name}")
        self.history.append((name, self.variables[name]))

    def enter(self, folder: Word) -> None:
        def from_(cwd: str | None) -> str | None:
            is_absolute = folder.text.startswith(("/", "~"))
            if not folder.exact or len(folder.text) > LONGEST_FOLDER or not (cwd or is_absolute):
                return None
            found = paths.resolve(f"./{folder.text}" if folder.quoted_tilde else folder.text, cwd or "/")
            return found if len(found) <= LONGEST_FOLDER else None

        self.cwd = from_(self.cwd)
        self.other_cwds = tuple(
            dict.fromkeys(cwd for cwd in map(from_, self.other_cwds) if cwd and cwd != self.cwd)
        )
        self.history.append((_FOLDER, Word(self.cwd or "")))

    def value_of(self, name: str) -> Word:
        if name in self.variables:
            return self.variables[name]
        if name == "HOME":
            return Word("~")
        if name == "PWD":
            return Word(self.cwd) if self.cwd and not self.other_cwds else unknown("$PWD", Certainty.NAME)
        if name in _INHERITED_NUMBERS:
            return unknown(f"${name}", Certainty.NUMBER)
        return unknown(f"${name}", Certainty.NAME if name in _INHERITED_NAMES else Certainty.ANYTHING)

    def allow_for(self, other: "Scope") -> None:
        """This is the likely state from here on, but `other` may be the case too."""
        if other.cwd is None:
            self.cwd = None
        elif other.cwd != self.cwd or other.other_cwds != self.other_cwds:
            others = dict.fromkeys([*self.other_cwds, *other.other_cwds, other.cwd])
            self.other_cwds = tuple(cwd for cwd in others if cwd != self.cwd)
            if len(self.other_cwds) > MOST_OTHER_CWDS:
                self.cwd, self.other_cwds = None, ()
        if self.variables != other.variables:
            self.forget([(name, other.value_of(name)) for name in self.variables | other.variables])

    def forget(self, possible: list[tuple[str, Word]]) -> bool:
        """Any of these values may have been set. True if that made something less certain."""
        changed = False
        for name, value in possible:
            if name == _FOLDER:
                if self.cwd is not None and self.cwd != value.text:
                    self.cwd, changed = None, True
            elif (ours := self.value_of(name)) != value:
                certainty = Certainty.NUMBER if ours.is_number and value.is_number else Certainty.ANYTHING
                merged = unknown(f"${name}", certainty, downloaded=ours.downloaded or value.downloaded)
                self.variables[name] = (
                    replace(merged, several=True) if ours.several or value.several else merged
                )
                changed = changed or self.variables[name] != ours
        return changed
