"""From text to `syntax`, through tree-sitter-bash.

That grammar is made for editors and differs from bash in places, so its tree is checked rather than
trusted: no character may fall between two nodes, heredocs must end where bash ends them, and operators are
grouped again.
"""

import re
import threading
from collections.abc import Iterable, Iterator
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from effects.shell import lexing
from effects.shell.syntax import (
    Arithmetic,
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

MAX_DEPTH = 24
_BROKEN = "a syntax error, or unusual syntax"

_BASH = Language(tree_sitter_bash.language())
_parsers = threading.local()
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_FOR_WITHOUT_LIST = re.compile(r"\b(for \w{1,30}) do\b")  # the grammar wants a semicolon here
_DASH_BEFORE_HEREDOC = re.compile(r"(?<= )-(?= {1,9}<<)")  # the grammar drops it
# The grammar takes a heredoc's first line for a word of the command if it starts with an escape.
_ESCAPE_AT_LINE_START = re.compile(r"(?m)^([ \t]*+)\\[\w!?.$\\\[({]")
_ARRAY_NAME = re.compile(r"([A-Za-z_]\w*)\+?=", re.ASCII)
_SUM = r"((?:\$\{\w+\}|[\w $<>=!+*/%,-]){0,200}+)"
_COUNTING = re.compile(rf"for *\(\({_SUM};{_SUM};{_SUM}\)\)[ ;\n]*", re.ASCII)
_GAP = re.compile(r"(?:[ \t\n]|\\\n)*+")
_LINE_END = re.compile(r"(?<!\\)\n")
_DELIMITER = re.compile(r"""\\?([\w.+-]+)|'([\w .+-]+)'|"([\w .+-]+)\"""")
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_FLATTENED = {
    "list",
    "pipeline",
    "negated_command",
    "redirected_statement",
    "do_group",
    "elif_clause",
    "else_clause",
}
_SIMPLE = {"command", "declaration_command", "unset_command", "variable_assignment", "variable_assignments"}
_SEPARATORS = {";", "&", "do", "done", "then", "elif", "else", ";;", ";&", ";;&"}
# In command position these are syntax. Finding one there means that the tree is wrong.
_RESERVED = {"if", "then", "elif", "else", "fi", "do", "done", "for", "while", "until", "case", "esac", "in"}
_RESERVED |= {"select", "coproc", "function"}


def parse(text: str, *, bash: bool = True, depth: int = 0) -> Block:
    """Without `bash`, syntax that a POSIX shell would read another way is refused."""
    if "\0" in text:
        raise Unreadable("a NUL character")
    if "<<" in text and _rereading(text) > 1_000_000 + 20 * len(text):
        raise Unreadable("a very long line in a heredoc")
    if not hasattr(_parsers, "parser"):
        _parsers.parser = Parser(_BASH)
    # One byte for each character, so that the tree's offsets are the text's.
    plain = text if text.isascii() else _NOT_ASCII.sub(",", text)
    if "<<" in plain:
        plain = _ESCAPE_AT_LINE_START.sub(r"\1,,", _DASH_BEFORE_HEREDOC.sub(",", plain))
    if " do" in plain:
        plain = _FOR_WITHOUT_LIST.sub(r"\1;do", plain)
    root = _parsers.parser.parse(plain.encode()).root_node
    reader = _Reader(text, bash, depth)
    reader.check_gap(0, root.start_byte)
    reader.check_gap(root.end_byte, len(text))
    if root.type != "program":
        raise Unreadable(_BROKEN)
    block = reader.block(reader.children(root))
    if root.has_error and not reader.met_unclear:
        block.append(Chain([Pipeline("", [Unclear(text, _BROKEN)])]))
    return block


def _rereading(text: str) -> int:
    """In a heredoc, the grammar goes back to the start of the line at each of these marks."""
    long_lines = (line for line in text.split("\n") if len(line) > 200)
    return sum(len(line) * (line.count("$") + line.count("<<")) for line in long_lines)


class _Reader:
    def __init__(self, text: str, bash: bool, depth: int) -> None:
        self.text, self.bash, self.depth = text, bash, depth
        self.met_unclear = False
        # Substitutions inside the nodes whose words are being read, by where they start.
        self._substitutions: dict[int, Node] = {}
        self._unsearched: list[Node] = []

    def substitution_at(self, start: int) -> tuple[Block, int]:
        while start not in self._substitutions:
            if not self._unsearched:
                raise Unreadable("an unusual substitution")
            node = self._unsearched.pop()
            if node.type in ("command_substitution", "process_substitution"):
                # Inside quotes, the node may begin with the blanks before it.
                self._substitutions[node.children[0].end_byte - 2] = node
            else:
                self._unsearched += node.children
        opening, *inner, closing = self.children(self._substitutions[start])
        if opening.type not in ("$(", "<(", ">(") or closing.type != ")":
            raise Unreadable("an unusual substitution")
        return self.block(inner), closing.end_byte

    def parse_inner(self, text: str) -> Block:
        return parse(text, bash=self.bash, depth=self.depth)

    def check_gap(self, start: int, end: int) -> None:
        if start > end or not _GAP.fullmatch(self.text, start, end):
            raise Unreadable("unusual spacing")

    def children(self, node: Node) -> list[Node]:
        children, text, at = [], self.text, node.start_byte
        for child in node.children:
            start = child.start_byte
            if start != at and text[at:start] != " ":
                self.check_gap(at, start)
            at = child.end_byte
            if child.type != "comment":
                children.append(child)
            elif (start and text[start - 1] not in " \t\n;&|(") or text[
                max(start - 2, 0) : start - 1
            ] == "\\":
                raise Unreadable("a # inside a word")
            elif text[at : at + 1] not in ("", "\n") or text[at - 1] == "\\":
                raise Unreadable("an unusual comment")
        if at != node.end_byte:
            self.check_gap(at, node.end_byte)
        return children

    def words(self, nodes: list[Node], *, in_test: bool = False) -> list[RawWord]:
        if not nodes:
            return []
        self._unsearched += nodes
        return lexing.words_in(self, nodes[0].start_byte, nodes[-1].end_byte, in_test=in_test)

    def block(self, nodes: Iterable[Node]) -> Block:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Unreadable("very deep nesting")
        block: Block = []
        chain: Chain | None = None
        # Where the last command's last token ended; None while an operator is waiting for a command.
        ended: int | None = None
        for node in self._flattened(nodes):
            kind = node.type
            if kind in _SEPARATORS:
                if chain and kind == "&":
                    chain.background = True
                chain = ended = None
                continue
            if kind in ("&&", "||", "|", "|&"):
                if chain is None or ended is None:
                    raise Unreadable("a stray operator")
                if kind in ("&&", "||"):
                    chain.pipelines.append(Pipeline(kind))
                elif kind == "|&":
                    chain.pipelines[-1].commands[-1].redirects.append(Redirect("2", ">&", "1"))
                ended = None
                continue
            continues = ended is not None and not _LINE_END.search(self.text, ended, node.start_byte)
            if chain is None or (ended is not None and not continues):
                block.append(chain := Chain([Pipeline("")]))
            commands = chain.pipelines[-1].commands
            if continues and kind not in _REDIRECTS and not node.has_error:
                raise Unreadable("two commands without a separator")
            if kind == "!":
                chain.pipelines[-1].negated, ended = True, None
                continue
            if kind in _REDIRECTS:
                if not continues:
                    commands.append(Simple([]))
                ended = self._redirect(node, commands[-1], ended)
            else:
                commands.append(self._command_or_unclear(node))
                ended = node.end_byte
        self.depth -= 1
        return block

    def _flattened(self, nodes: Iterable[Node]) -> Iterator[Node]:
        """Commands, redirects and operators in the order written. The tree groups them unlike bash."""
        stack = list(nodes)[::-1]
        while stack:
            node = stack.pop()
            if node.type in _FLATTENED:
                stack += self.children(node)[::-1]
                continue
            yield node
            if node.type == "heredoc_redirect":
                stack += self._after_delimiter(node)[1][::-1]

    def _command_or_unclear(self, node: Node) -> Command:
        depth = self.depth
        try:
            if node.has_error:
                raise Unreadable(_BROKEN)
            return self._command(node)
        except Unreadable as unreadable:
            self.depth, self.met_unclear = depth, True
            return Unclear(self.text[node.start_byte : node.end_byte], str(unreadable))

    def _command(self, node: Node) -> Command:
        kind = node.type
        if kind == "variable_assignment" and node.children[-1].type == "array" and self.bash:
            return self._array(node)
        if kind in _SIMPLE or (kind == "test_command" and node.children[0].type == "["):
            return self._simple(node)
        children = self.children(node)
        if not children:
            raise Unreadable("unusual syntax")
        opening, kinds = children[0].type, [child.type for child in children]
        if opening == "[[" and self.bash:
            return Test(self.words(children[1:-1], in_test=True))
        if opening == "((" and self.bash:
            self._unsearched.append(node)
            expression = lexing.arithmetic_in(self, children[0].end_byte, node.end_byte)
            return Test([(Arithmetic(self.text[node.start_byte : node.end_byte], expression),)])
        if opening == "(" or (opening == "{" and self.text[children[0].end_byte] in " \t\n"):
            return Group(self.block(children[1:-1]), subshell=opening == "(")
        if opening in ("while", "until"):
            return Loop(self.block(children[1:]))
        if kind == "for_statement" and opening == "for":
            values = (
                self.words([child for child in children[3:-1] if child.type != ";"])
                if "in" in kinds
                else None
            )
            name = self.text[children[1].start_byte : children[1].end_byte]
            return Loop(self.block(children[-1:]), name, values)
        if kind == "c_style_for_statement" and self.bash and kinds[-1] == "do_group":
            return self._counting_loop(node, children[-1])
        if opening == "if":
            clauses = [child for child in children if child.type in ("elif_clause", "else_clause")]
            first = self.block(children[1 : -1 - len(clauses)])
            return Choice([], [first, *(self.block([clause]) for clause in clauses)])
        if opening == "case":
            return self._case(children, kinds.index("in"))
        if kind == "function_definition":
            name_node, body = node.child_by_field_name("name"), node.child_by_field_name("body")
            if name_node and body:
                name = self.text[name_node.start_byte : name_node.end_byte]
                return Function(name, self.block(children[children.index(body) :]))
        raise Unreadable("unusual syntax")

    def _array(self, node: Node) -> Loop:
        """Read as a loop with no body, after which the variable may be any of the items."""
        array = node.children[-1]
        name = _ARRAY_NAME.fullmatch(self.text, node.start_byte, array.start_byte)
        items = self.children(array)[1:-1]
        # [index]=value is evaluated.
        if not name or "[" in self.text[array.start_byte : array.end_byte]:
            raise Unreadable("an unusual array")
        if any(before.end_byte == after.start_byte for before, after in pairwise(items)):
            raise Unreadable("an unusual array")
        return Loop([], name[1], [word for item in items for word in self.words([item])])

    def _counting_loop(self, node: Node, body: Node) -> Group:
        header = _COUNTING.fullmatch(self.text, node.start_byte, body.start_byte)
        if not header:
            raise Unreadable("an unusual loop")
        start, test, step = (self.parse_inner(f"(({each.strip() or 1}))") for each in header.groups())
        loop = Loop([*test, *self.block([body]), *step])
        return Group([*start, Chain([Pipeline("", [loop])])], subshell=False)

    def _case(self, children: list[Node], keyword_in: int) -> Choice:
        choice = Choice(self.words(children[1:keyword_in]), [])
        for item in children[keyword_in + 1 : -1]:
            if item.type != "case_item":
                raise Unreadable("unusual syntax")
            parts = self.children(item)
            close = [part.type for part in parts].index(")")
            choice.words += self.words(parts[:close], in_test=True)
            choice.branches.append(self.block(parts[close + 1 :]))
        return choice

    def _simple(self, node: Node) -> Simple:
        command = Simple([])
        stretch: list[Node] = []
        for child in self.children(node) if node.type == "command" else [node]:
            if child.type not in _REDIRECTS:
                stretch.append(child)
                continue
            self._add_words(command, stretch)
            self._redirect(child, command, stretch[-1].end_byte if stretch else None)
            stretch = []
        self._add_words(command, stretch)
        if command.redirects:
            self._check_one_line(self.children(node))
        if command.words and isinstance(command.words[0], str) and command.words[0] in _RESERVED:
            raise Unreadable("unusual syntax")
        return command

    def _check_one_line(self, nodes: list[Node]) -> None:
        for before, after in pairwise(nodes):
            if _LINE_END.search(self.text, before.end_byte, after.start_byte):
                raise Unreadable("a line break inside a command")

    def _add_words(self, command: Command, nodes: list[Node]) -> None:
        if not nodes:
            return
        last = command.redirects[-1].operator if command.redirects else ""
        # A POSIX shell reads `a &>f b` as two commands.
        if (
            not isinstance(command, Simple)
            or last.startswith("&")
            or (last and self.text[nodes[0].start_byte - 1] not in " \t")
        ):
            raise Unreadable("words after a redirect")
        command.words += self.words(nodes)

    def _redirect(self, node: Node, command: Command, previous_end: int | None) -> int:
        """Adds the redirect to the command. Returns where it ends on its line."""
        if node.has_error:
            raise Unreadable(_BROKEN)
        children = node.children if node.type == "heredoc_redirect" else self.children(node)
        descriptor = ""
        if children[0].type == "file_descriptor":
            descriptor = self.text[children[0].start_byte : children[0].end_byte]
            children = children[1:]
            if not descriptor.isdigit() or previous_end == node.start_byte:
                raise Unreadable("an unusual redirect")
        elif self.text[node.start_byte - 1 : node.start_byte] == "}":  # {name}>file sets a variable
            raise Unreadable("an unusual redirect")
        operator, *rest = children
        if node.type == "heredoc_redirect":
            command.redirects.append(Redirect(descriptor, "<<", self._heredoc(node, operator, rest[0])))
            arguments = self._after_delimiter(node)[0]
            self._add_words(command, arguments)
            return (arguments or rest[:1])[-1].end_byte
        self._check_one_line(children)
        if operator.type in ("<&-", ">&-"):
            command.redirects.append(Redirect(descriptor, operator.type[:2], "-"))
            self._add_words(command, rest)
            return node.end_byte
        target, *arguments_after = self.words(rest)
        if arguments_after and (not isinstance(command, Simple) or operator.type.startswith("&")):
            raise Unreadable("words after a redirect")
        command.redirects.append(
            Redirect(descriptor, "<<" if operator.type == "<<<" else operator.type, target)
        )
        if isinstance(command, Simple):
            command.words += arguments_after
        return node.end_byte

    def _after_delimiter(self, heredoc: Node) -> tuple[list[Node], list[Node]]:
        """The rest of a heredoc's first line: further words, then redirects, operators and commands."""
        children = [child for child in heredoc.children if child.type not in ("heredoc_body", "heredoc_end")]
        first = [child.type for child in children].index("heredoc_start") + 1
        count = len(heredoc.children_by_field_name("argument"))
        return children[first : first + count], children[first + count :]

    def _heredoc(self, node: Node, operator: Node, start: Node) -> RawWord:
        text, unusual = self.text, Unreadable("an unusual heredoc")
        header = [child for child in node.children if child.type not in ("heredoc_body", "heredoc_end")]
        for before, after in pairwise(header):
            self.check_gap(before.end_byte, after.start_byte)
        line_end = _LINE_END.search(text, operator.end_byte)
        written = _DELIMITER.fullmatch(text, start.start_byte, start.end_byte)
        if (
            not (line_end and written)
            or header[-1].end_byte > line_end.start()
            or text[start.end_byte] not in " \t\n>|&"
        ):
            raise unusual
        self.check_gap(header[-1].end_byte, line_end.start())
        delimiter, quoted = written[written.lastindex or 0], written[0] != written[1]
        # The first line that even begins with the delimiter must be the end, for bash and for the tree.
        ending = re.compile(rf"^([ \t]*){re.escape(delimiter)}(.*)", re.MULTILINE).search(
            text, line_end.end()
        )
        indent = "\t" if operator.type == "<<-" else ""
        if not ending or ending[1].strip(indent) or ending[2] or ending.end() != node.end_byte:
            raise unusual
        body = text[line_end.end() : ending.start()]
        if quoted:
            return (Text(body, True),)
        # Bash joins continued lines before it looks for the end.
        if "\\\n" in body and (
            body.endswith("\\\n") or re.search(rf"(?m)^\t*{re.escape(delimiter)}", body.replace("\\\n", ""))
        ):
            raise unusual
        self._unsearched += [child for child in node.children if child.type == "heredoc_body"]
        return lexing.heredoc_in(self, line_end.end(), ending.start())
