"""Sorts a program's arguments into subcommands, options and operands."""

from dataclasses import replace

from effects.shell.invocation import Given, Invocation
from effects.shell.knowledge import Option
from effects.shell.words import Word


def sort_arguments(call: Invocation) -> None:
    waiting = call.words[:0:-1]
    # After a word that may or may not have taken a value, we can't be sure which word is whose.
    unsure = False
    while waiting:
        program = call.program
        if program.style == "raw":
            call.operands += waiting[::-1]
            return
        word = waiting.pop()
        text = word.text
        has_ended = call.before_dashes is not None or (program.style == "posix" and call.operands)
        if not has_ended:
            if text == "--" and word.exact:
                call.before_dashes = len(call.operands)
                continue
            _check_surprises(call, word)
            if text.startswith("-") and len(text) > 1 and word.fixed != 0:
                taken = len(waiting)
                is_declared = _take_option(call, word, waiting)
                if len(waiting) < taken and (value := call.options[-1].value):
                    _check_surprises(
                        call, replace(value, fixed=value.fixed or 1) if value.fixed is not None else value
                    )
                    if unsure and not value.is_tame and not program.only_reads:
                        call.unexplained.append(value)
                    unsure = unsure or (value.many and not value.glob)
                unsure = unsure or not is_declared
                continue
        may_be_subcommand = word.exact and not call.operands and call.before_dashes is None
        if may_be_subcommand and program.subcommands and (subcommand := program.find(text)):
            if unsure:
                call.unexplained.append(word)
            call.program = subcommand
            call.names.append(text)
        else:
            call.operands.append(word)


def _check_surprises(call: Invocation, word: Word) -> None:
    if word.exact or call.program.only_reads:
        return
    if word.may_be_option:
        if not call.program.only_writes:
            call.unexplained.append(word)
    elif word.may_start_with_dash and call.program.is_sensitive:
        call.findings.doubt(
            f"{call.names[0]} would take a file in {word.text} whose name starts with - for an option."
        )


def _take_option(call: Invocation, word: Word, waiting: list[Word]) -> bool:
    """False if the option is not listed by name, so that it may take a value."""
    program, options = call.program, call.program.options
    certain = word.text[: word.fixed]
    if "-#" in options and word.is_number:
        call.options.append(Given("-#", "text", word.after(1)))
        return True
    name, equals, _ = certain.partition("=")
    if not (certain.startswith("--") or program.style == "words" or (name in options and len(name) > 2)):
        return _take_letters(call, word, waiting)
    if program.style == "words" and name not in options and name[1:] in options:
        name = name[1:]  # Go's flags take one dash or two
    if not (equals or word.exact):
        return _unlisted(call, word)
    if name not in options:
        # Many programs take the start of a long option for all of it.
        meant = [each for each in program.telling_options if each.lstrip("-").startswith(name.lstrip("-"))]
        if meant or "*" not in options:
            return _unlisted(call, word)
        call.options.append(Given(name, "text", word.after(certain.index("=") + 1) if equals else None))
        return bool(equals)
    if equals and not options[name].role and name in program.telling_options:
        call.unexplained.append(word)  # --dry-run=false
    _record(call, name, options[name], word.after(certain.index("=") + 1) if equals else None, waiting)
    return True


def _take_letters(call: Invocation, word: Word, waiting: list[Word]) -> bool:
    options, certain = call.program.options, word.text[: word.fixed]
    is_declared = True
    for place in range(1, len(certain)):
        name = f"-{certain[place]}"
        option = options.get(name)
        if option and option.role:
            attached = word.after(place + 1) if place + 1 < len(word.text) else None
            if (
                attached
                and not attached.exact
                and attached.fixed == 0
                and not attached.is_number
                and not option.attached_only
            ):
                _unlisted(call, word)  # if it turns out empty, the next word is the value
            _record(call, name, option, attached, waiting)
            return is_declared
        if option is None and not ("-#" in options and name[1].isdecimal()):
            if "*" not in options:
                return _unlisted(call, word)
            is_declared = False
        if place > 100:
            return _unlisted(call, word)
        call.options.append(Given(name))
    return is_declared if word.exact else _unlisted(call, word)


def _record(call: Invocation, name: str, option: Option, value: Word | None, waiting: list[Word]) -> None:
    if option.role and value is None and not option.attached_only and waiting:
        value = waiting.pop()
    call.options.append(Given(name, option.role, value))


def _unlisted(call: Invocation, word: Word) -> bool:
    if not call.program.only_reads:
        call.unexplained.append(word)
    else:
        call.findings.doubt(f"Signoff can't tell what {word.text} means to {call.names[0]}.")
    return False
