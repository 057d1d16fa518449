"""Follows a script as a shell would run it, taking every branch."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from effects.findings import Findings
from effects.parts import UNREADABLE, Draft
from effects.shell import files, naming, running
from effects.shell.expanding import check_number, expand_all, expand_one
from effects.shell.parsing import parse
from effects.shell.scope import Scope, is_harmless_in_environment, steers_the_shell
from effects.shell.syntax import (
    Block,
    Chain,
    Choice,
    Command,
    Function,
    Group,
    Loop,
    Pipeline,
    RawWord,
    Redirect,
    Simple,
    Test,
    Text,
    Unclear,
    Unreadable,
)
from effects.shell.words import UNKNOWN_OUTPUT, Stream, Word, unknown

# Loops and wrappers multiply the work, so it is rationed by the command's length.
FREE_STEPS = 500
MOST_STEPS = 25_000
MOST_WRAPPERS = 16
MOST_UNROLLED = 20
CHARACTERS_A_STEP = 250

_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(\+?)=")
_DECLARING = {"export", "declare", "typeset", "local", "readonly"}
_COMPARES_NUMBERS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}


class Walker:
    def __init__(self, findings: Findings, length: int) -> None:
        self.findings = findings
        self.downloads: set[str] = set()
        self._steps_left = min(FREE_STEPS + length // 2, MOST_STEPS)
        self._depth = 0
        # The parts of the programs that the present one has run.
        self.inner: list[Draft] = []

    def spend(self, steps: int = 1) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise Unreadable("too long or too intricate")

    def script(self, text: str, scope: Scope, stdin: Stream, *, bash: bool = True) -> Stream:
        try:
            self.spend(len(text) // 1000)
            return self.block(parse(text, bash=bash), scope, stdin)
        except (Unreadable, RecursionError) as unreadable:
            if self._depth and self._steps_left < 0:
                raise
            self._unclear(
                text, str(unreadable) if isinstance(unreadable, Unreadable) else "very deep nesting"
            )
            return UNKNOWN_OUTPUT

    def run(self, words: list[Word], scope: Scope, stdin: Stream) -> Stream:
        """One program with its arguments."""
        if self._depth > MOST_WRAPPERS:
            raise Unreadable("very deep nesting")
        draft = Draft("command", naming.normal_form(words))
        self.spend(1 + len(words) // 20 + len(draft.text) // CHARACTERS_A_STEP)
        outer, beside, self.inner = self.findings.begin(draft), self.inner, []
        beside.append(draft)
        self._depth += 1
        try:
            output = running.run_program(self, words, scope, stdin, draft)
        finally:
            self._depth -= 1
            self.findings.draft, self.inner = outer, beside
        if any(word.downloaded for word in stdin) and not any(word.downloaded for word in output):
            return (unknown("a download", downloaded=True),)
        return output

    def assign(self, scope: Scope, name: str, value: Word, *, exported: bool = False) -> None:
        if (exported or steers_the_shell(name)) and not is_harmless_in_environment(name, value):
            self.spend(len(value.text) // CHARACTERS_A_STEP)
            with self._apart(f"(sets) {name}={naming.quoted(value)}"):
                self.findings.add("run", "Sets {}, which can change what programs do", name)
        scope.assign(name, value)

    @contextmanager
    def _apart(self, text: str) -> Iterator[None]:
        """A part that is no program. It only counts if it has an effect."""
        draft = Draft("command", text)
        outer = self.findings.begin(draft)
        try:
            yield
        finally:
            self.findings.draft = outer
            if not draft.found:
                self.findings.drafts.pop()

    def _redirect(self, scope: Scope, operator: str, how: str, target: Word) -> None:
        self.spend(len(target.text) // CHARACTERS_A_STEP)
        if target.text == "/dev/null" and target.exact:
            return
        path, known = files.locate(scope, target)
        with self._apart(f"{operator} {naming.quoted(Word(path) if known and target.exact else target)}"):
            files.touch(self, scope, how, target)

    def block(self, block: Block, scope: Scope, stdin: Stream) -> Stream:
        stdin = _maybe_begun(stdin)
        if len(block) == 1:
            return self._chain(block[0], scope, stdin)
        return _one_of([self._chain(chain, scope, stdin) for chain in block])

    def _unclear(self, source: str, cause: str) -> None:
        with self._apart(UNREADABLE):
            self.findings.unknown("Runs {}", source.strip())
        self.findings.warn(f"Signoff can't read all of this command ({cause}). Read it yourself.")

    def _chain(self, chain: Chain, scope: Scope, stdin: Stream) -> Stream:
        """Keeps one state for "it worked so far" and one for "it failed"."""
        if chain.background:
            scope = scope.subshell()
        worked: Scope | None = scope
        failed: Scope | None = None
        outputs = []
        for pipeline in chain.pipelines:
            if pipeline.joined_by == "||":
                state, failed = failed or scope.copy(), None
            else:
                state, worked = worked or scope.copy(), None
            before = state.cwd, state.other_cwds
            outputs.append(self._pipeline(pipeline, state, stdin))
            if _exits(pipeline) or (len(chain.pipelines) == 1 and before == (state.cwd, state.other_cwds)):
                continue
            if_failed = state.copy()
            if_failed.cwd, if_failed.other_cwds = before
            if pipeline.negated or not isinstance(pipeline.commands[-1], Simple):
                if_failed.allow_for(state)
                if pipeline.negated:
                    state.allow_for(if_failed)
            worked, failed = _either(worked, state), _either(failed, if_failed)
        if ending := _either(worked, failed):
            scope.become(ending)
        return outputs[0] if len(outputs) == 1 else _one_of(outputs)

    def _pipeline(self, pipeline: Pipeline, scope: Scope, stream: Stream) -> Stream:
        if not pipeline.commands:
            raise Unreadable("a stray operator")
        if len(pipeline.commands) == 1:
            return self._command(pipeline.commands[0], scope, stream)
        for n, command in enumerate(pipeline.commands):
            subshell = scope.subshell()
            subshell.piped = n > 0 and isinstance(command, Simple) and not command.redirects
            stream = self._command(command, subshell, stream)
        scope.forget(subshell.history)  # zsh runs the last command in the shell itself
        scope.history += subshell.history
        return stream

    def _command(self, command: Command, scope: Scope, stdin: Stream) -> Stream:
        self.spend()
        if isinstance(command, Simple):
            return self._simple(command, scope, stdin)
        stdin, keeps_output = self._redirects(command.redirects, scope, stdin)
        output = UNKNOWN_OUTPUT
        if isinstance(command, Group):
            output = self.block(command.body, scope.subshell() if command.subshell else scope, stdin)
        elif isinstance(command, Loop):
            self._loop(command, scope, stdin)
        elif isinstance(command, Choice):
            expand_all(self, scope, command.words)
            for branch in command.branches:
                self._perhaps(branch, scope, stdin)
        elif isinstance(command, Test):
            self._test([expand_one(self, scope, word) for word in command.words])
        elif isinstance(command, Function):
            with self._apart(f"(defines) {command.name}"):
                self.findings.add("run", "Defines the function {}", command.name)
            self._perhaps(command.body, scope, stdin)
        elif isinstance(command, Unclear):
            self._unclear(command.source, command.cause)
        return output if keeps_output else UNKNOWN_OUTPUT

    def _perhaps(self, block: Block, scope: Scope, stdin: Stream) -> bool:
        """The block may run in full, in part or not at all. True if that makes something less certain."""
        since = len(scope.history)
        self.block(block, scope.copy(), stdin)
        self.spend((len(scope.history) - since) // 10)
        return scope.forget(scope.history[since:])

    def _loop(self, loop: Loop, scope: Scope, stdin: Stream) -> None:
        if not loop.variable:
            while self._perhaps(loop.body, scope, stdin):
                pass
            return
        values = [scope.value_of("@")] if loop.values is None else expand_all(self, scope, loop.values)
        if len(values) > MOST_UNROLLED:
            values = [replace(unknown(f"${loop.variable}"), many=True)]
        since, before = len(scope.history), scope.value_of(loop.variable)
        for value in values or [unknown(f"${loop.variable}")]:
            while True:
                self.assign(scope, loop.variable, _one_item(value))
                if not (self._perhaps(loop.body, scope, stdin) and not value.exact):
                    break
                if any(name == loop.variable for name, _ in scope.history[since + 1 :]):
                    value = unknown(f"${loop.variable}")
        scope.forget([(loop.variable, value) for value in (before, *values)])

    def _test(self, words: list[Word]) -> None:
        for n, word in enumerate(words):
            if word.text in _COMPARES_NUMBERS:
                for operand in words[max(n - 1, 0) : n] + words[n + 1 : n + 2]:
                    check_number(self, operand)
            elif word.text == "-v":
                self.findings.unknown("Evaluates {}, which can run code", "a variable's name")

    def _simple(self, command: Simple, scope: Scope, stdin: Stream) -> Stream:
        if stdin and stdin[0].first_field and not _is_literal(command):
            stdin = _maybe_begun(stdin)
        assignments = []
        for raw in command.words:
            if not (assignment := split_assignment(raw)):
                break
            assignments.append(assignment)
        rest = command.words[len(assignments) :]
        words = (
            self._declared(rest, scope)
            if rest and isinstance(rest[0], str) and rest[0] in _DECLARING
            else expand_all(self, scope, rest)
        )
        since = len(self.findings.found)
        stdin, keeps_output = self._redirects(command.redirects, scope, stdin)
        # Before a command, an assignment is for that command only.
        assigned_in = scope.subshell() if words and assignments else scope
        for name, appends, raw in assignments:
            value = expand_one(self, assigned_in, raw)
            if name == "IFS" and words and words[0] == Word("read"):
                stdin = stdin if value == Word("") else UNKNOWN_OUTPUT
            else:
                self.assign(
                    assigned_in, name, unknown(f"${name}") if appends else value, exported=bool(words)
                )
        output = self.run(words, scope, stdin) if words else UNKNOWN_OUTPUT if command.redirects else ()
        if not keeps_output and any(line.downloaded for line in output):
            self.downloads.update(each.target for each in self.findings.found[since:] if each.verb == "write")
        return output if keeps_output else UNKNOWN_OUTPUT

    def _declared(self, raw_words: list[RawWord], scope: Scope) -> list[Word]:
        """After `export` and its like, NAME=value is not split."""
        words = []
        for raw in raw_words:
            words += (
                [expand_one(self, scope, raw)] if split_assignment(raw) else expand_all(self, scope, [raw])
            )
        return words

    def _redirects(self, redirects: list[Redirect], scope: Scope, stdin: Stream) -> tuple[Stream, bool]:
        """The command's input, and whether what comes out of it is its own output and nothing else."""
        keeps_output = True
        for descriptor, operator, raw in redirects:
            if operator == "<<":
                text = expand_one(self, scope, raw)
                stdin = (text,) if descriptor in ("", "0") else stdin
                continue
            is_input = operator.startswith("<")
            for target in expand_all(self, scope, [raw]):
                if operator in (">&", "<&") and (
                    target.text == "-" or (target.exact and target.text.isdecimal())
                ):
                    keeps_output = False
                    stdin = UNKNOWN_OUTPUT if is_input or descriptor == "0" else stdin
                    if descriptor in ("1", "2", "") and not is_input and target.text not in ("1", "2", "-"):
                        self.findings.unknown("Writes to file descriptor {}", target.text)
                elif is_input and operator == "<" and descriptor not in ("1", "2"):
                    self._redirect(scope, "<", "redirect_in", target)
                    stdin = (target.pipe or UNKNOWN_OUTPUT) if descriptor in ("", "0") else stdin
                else:
                    sign, how = (">>", "append") if operator.endswith(">>") else (">", "write")
                    self._redirect(scope, sign, how, target)
                    keeps_output = keeps_output and descriptor == "2"
        return stdin, keeps_output


def split_assignment(raw: RawWord) -> tuple[str, bool, RawWord] | None:
    """The name, whether it appends, and the value."""
    first = Text(raw, False) if isinstance(raw, str) else raw[0]
    if not isinstance(first, Text) or first.quoted or not (found := _ASSIGNMENT.match(first.text)):
        return None
    value = first.text[found.end() :]
    if isinstance(raw, str):
        return found[1], bool(found[2]), value
    return found[1], bool(found[2]), (Text(value, False), *raw[1:]) if value else raw[1:]


def _one_item(value: Word) -> Word:
    if value.splits:
        return unknown(value.text)
    return replace(value, many=False, several=False) if value.many and value.is_number else value


def _is_literal(command: Simple) -> bool:
    words = [*command.words, *(redirect.target for redirect in command.redirects)]
    return all(isinstance(raw, str) or all(isinstance(part, Text) for part in raw) for raw in words)


def _maybe_begun(stdin: Stream) -> Stream:
    """Another command may have read a part of a line, so that we no longer know how it starts."""
    return (replace(stdin[0], first_field=None), *stdin[1:]) if stdin and stdin[0].first_field else stdin


def _either(likely: Scope | None, other: Scope | None) -> Scope | None:
    if likely and other:
        likely.allow_for(other)
    return likely or other


def _exits(pipeline: Pipeline) -> bool:
    if len(pipeline.commands) != 1 or pipeline.commands[0].redirects:
        return False
    command = pipeline.commands[0]
    if isinstance(command, Group) and not command.subshell and command.body:
        last = command.body[-1]
        return len(last.pipelines) == 1 and not last.background and _exits(last.pipelines[0])
    return isinstance(command, Simple) and command.words in (
        ["exit"],
        ["exit", "0"],
        ["exit", "1"],
        ["exit", "2"],
    )


def _one_of(outputs: list[Stream]) -> Stream:
    """Exact text is not kept, since we don't know which of the commands run."""
    every = [line for output in outputs for line in _maybe_begun(output)]
    if len(every) > 1:
        every = [replace(line, several=True) if line.outline else line for line in every]
    lines = tuple(dict.fromkeys(every))
    if len(lines) <= MOST_UNROLLED and not any(line.exact for line in lines):
        return lines
    return (unknown("its input", downloaded=any(line.downloaded for line in lines)),)
