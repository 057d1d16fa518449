"""Archivers, whose mode decides what their operands are."""

import re
from itertools import pairwise

from effects.shell import files
from effects.shell.handlers.searching import check_name
from effects.shell.invocation import Invocation, handler, role
from effects.shell.words import Word
from effects.summary import MOST_NAMES

_STREAM = Word("-")
_HERE = Word(".")


@role("member")
def member(call: Invocation, word: Word) -> None:
    """A name inside an archive, whose content may be shown."""
    check_name(call, word)


def _unpack(call: Invocation, archive: Word, folder: Word) -> None:
    name = "its input" if archive == _STREAM else files.locate(call.scope, archive).text
    kind = files.Touch("write", f"Unpacks {name.replace('{}', '{ }')} into {{}}", lasting=True)
    files.touch(call.walker, call.scope, "path", folder, kind)


def _with_dashes(call: Invocation) -> list[Word]:
    """`tar czf a.tgz src` as `tar -c -z -f a.tgz src`."""
    words, waiting = [call.words[0]], call.words[:1:-1]
    for letter in call.words[1].text:
        words.append(Word(f"-{letter}"))
        option = call.program.options.get(f"-{letter}")
        if option and option.role and waiting:
            words.append(waiting.pop())
    return words + waiting[::-1]


@handler("tar")
def tar(call: Invocation) -> None:
    if call.words[1:] and not call.words[1].text.startswith("-"):
        if call.words[1].exact and re.fullmatch(r"[A-Za-z]{1,30}", call.words[1].text):
            call.run(_with_dashes(call))
        else:
            call.unexplained.append(call.words[1])
        return
    archives = call.values("-f", "--file") or [_STREAM]
    folders = call.values("-C", "--directory")
    # host:file is an archive on another machine.
    call.unexplained += [word for word in archives if _may_be_remote(word) and not call.has("--force-local")]
    call.unexplained += archives[1:] + folders[1:]
    archive, folder = archives[0], folders[0] if folders else _HERE
    if call.has("--delete"):
        files.touch(call.walker, call.scope, "path", archive, files.Touch("delete", "Removes files from {}"))
    elif call.has("-c", "--create", "-r", "--append", "-u", "--update", "-A", "--concatenate"):
        _pack(call, archive, folder)
    elif call.has("-x", "--extract", "--get") and not call.has("-O", "--to-stdout"):
        _unpack(call, archive, folder)
        if call.has("-P", "--absolute-names"):
            call.findings.warn("The archive may write to any path.")
    elif call.has("-x", "--extract", "--get"):
        call.touch("read", archive)
        call.unexplained += folders + [Word("--one-top-level")] * call.has("--one-top-level")
        for word in call.operands:
            member(call, word)
    elif call.has("-t", "--list", "-d", "--diff", "--compare"):
        if archive != _STREAM:
            call.touch("list", archive)
    else:
        call.unexplained.append(call.words[-1])


def _may_be_remote(word: Word) -> bool:
    certain = word.text[: word.fixed] if not word.is_placed else word.text
    return bool(re.match(r"[^/]*:", certain)) or (not word.is_placed and "/" not in certain)


def _pack(call: Invocation, archive: Word, folder: Word) -> None:
    scope = call.scope.subshell()
    scope.enter(folder)
    names = call.operands[:MOST_NAMES]
    what = ", ".join(word.text for word in names) if names and names == call.operands else "files"
    says = f"Packs {what.replace('{}', '{ }')} into {{}}"
    is_new = call.has("-c", "--create")
    kind = files.Touch("write", says, lasting=is_new)
    files.touch(call.walker, call.scope, "output" if is_new else "append", archive, kind)
    for word in call.operands:
        files.touch(call.walker, scope, "search", word, files.Touch("read", "Packs {}", "tree"))
        if folder != _HERE:  # -C holds only for the names after it
            files.check(call.walker, call.scope, word, "read", "tree")
        if call.has("--remove-files"):
            files.touch(call.walker, scope, "delete_tree", word)
        if word.text.startswith("@"):  # to BSD, the content of another archive
            call.unexplained.append(word)
    if call.has("-T", "--files-from"):  # the list may hold options too
        call.unexplained += call.values("-T", "--files-from")


@handler("unzip")
def unzip(call: Invocation) -> None:
    if not call.operands:
        return
    archive, *rest = call.operands
    if call.has("-p", "-c"):
        call.touch("read", archive)
        for word in rest:
            member(call, word)
    elif call.has("-l", "-t", "-v", "-z", "-Z"):
        call.touch("list", archive)
    else:
        folder = next((after for word, after in pairwise(rest) if word.text == "-d"), None)
        _unpack(call, archive, call.value("-d") or folder or _HERE)


@handler("seven_zip")
def seven_zip(call: Invocation) -> None:
    """7z and rar: a letter for the mode, the archive, then names."""
    switches = [word for word in call.operands if word.text.startswith("-")]
    operands = [word for word in call.operands if not word.text.startswith("-")]
    call.unexplained += [word for word in call.operands if word.may_be_option]
    if len(operands) < 2 or not operands[0].exact:
        call.unexplained.append(call.words[-1])
        return
    mode, archive, *names = operands
    if mode.text in ("l", "t"):
        call.touch("list", archive)
        call.unexplained += [
            word for word in switches if not re.fullmatch(r"-(slt|ba|y|r|p.*)", word.code() or "")
        ]
    elif mode.text in ("x", "e"):
        folder = next((word.after(2) for word in switches if word.text[: word.fixed].startswith("-o")), _HERE)
        _unpack(call, archive, folder if folder.text else _HERE)
    elif mode.text in ("a", "u"):
        call.touch("write", archive)
        for word in names or [_HERE]:
            call.touch(
                "delete_tree" if any(each.text in ("-sdel", "-df") for each in switches) else "search", word
            )
    elif mode.text == "d":
        files.touch(call.walker, call.scope, "path", archive, files.Touch("delete", "Removes files from {}"))
    else:
        call.unexplained.append(mode)
