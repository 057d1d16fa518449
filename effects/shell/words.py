"""A word's value, as far as it can be told before the command runs."""

import re
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

NUMBER = "\0"
_BLANK = re.compile(r"[ \t\n]")
_WILDCARD = re.compile(r"[*?\[]")
# An unknown number may be missing, or be several lines. Here that would change what a program says.
_FRAGILE_NUMBER = re.compile(r"[A-Za-z_\\]\0")


class Certainty(IntEnum):
    EXACT = 0
    NUMBER = 1
    # A name or a path that the system made up, so never an option.
    NAME = 2
    ANYTHING = 3


class Field(NamedTuple):
    separator: str
    value: "Word"


# Never changed once made. Freezing it would triple the cost of making one.
@dataclass(unsafe_hash=True, slots=True)
class Word:
    # What is unknown stands as it was written, such as $DIR/build.
    text: str
    certainty: Certainty = Certainty.EXACT
    # How many leading characters are certain; None if all are.
    fixed: int | None = None
    glob: bool = False
    # A glob that a program such as find picks from, so perhaps not all of it.
    picked: bool = False
    # Nothing narrows the pick.
    is_all: bool = False
    # It may turn into no word, or several.
    many: bool = False
    # Unquoted and unknown, so it may bring any further words along.
    splits: bool = False
    # It comes from the network.
    downloaded: bool = False
    # There are blanks in its certain parts, at which it would split if it were used unquoted.
    has_blanks: bool = False
    # A leading ~ was quoted, so it is not a home folder.
    quoted_tilde: bool = False
    # If all that is unknown in it is numbers: its text with NUMBER in place of each.
    outline: str | None = None
    # It names a pipe that carries this, as in <(…).
    pipe: "Stream | None" = None
    # Its number may be several, a line each.
    several: bool = False
    # All that is unknown in it names commits or branches, so no file.
    is_revision: bool = False
    # What each line starts with, where the rest is unknown, as with grep -n.
    first_field: Field | None = None

    @property
    def exact(self) -> bool:
        return self.fixed is None

    @property
    def may_be_option(self) -> bool:
        return self.splits or (self.certainty == Certainty.ANYTHING and self.fixed == 0)

    @property
    def may_start_with_dash(self) -> bool:
        """A glob such as *.txt also matches a file named -o.txt, unless a folder comes before it."""
        return self.glob and self.fixed == 0 and (not self.picked or self.text.startswith(("*", "?", "[")))

    @property
    def is_tame(self) -> bool:
        """Whether no word that it may turn into is an option."""
        is_open_glob = self.glob and self.fixed == 0 and not self.picked
        return not (
            self.certainty == Certainty.ANYTHING
            or self.has_blanks
            or is_open_glob
            or self.text.startswith("-")
        )

    @property
    def is_placed(self) -> bool:
        """Whether, as a path, it says where it points."""
        return self.certainty <= Certainty.NUMBER or self.picked

    @property
    def is_number(self) -> bool:
        return (self.code("0") or "").strip().removeprefix("-").isdecimal()

    def code(self, number: str = "1") -> str | None:
        """Its text, if that is certain enough to be read as a program, with `number` for unknown numbers."""
        return self.text if self.exact else self.outline and self.outline.replace(NUMBER, number)

    def program(self, number: str = "1") -> str | None:
        """As `code`, for a language with names, escapes and comments."""
        if self.outline and (
            _FRAGILE_NUMBER.search(self.outline) or NUMBER in self.outline.partition("#")[2]
        ):
            return None
        return self.code(number)

    def standing_for(self, text: str) -> "Word":
        """As the value of `text`, a variable or a substitution that holds this unknown line."""
        if self.is_number:
            # With a slash, it would pass for several parts of a path.
            return replace(
                unknown("[a number]" if "/" in text else text, Certainty.NUMBER), several=self.several
            )
        certainty = Certainty.NAME if self.is_tame else Certainty.ANYTHING
        return Word(text, certainty, 0, downloaded=self.downloaded, is_revision=self.is_revision)

    def after(self, count: int) -> "Word":
        """Without its first `count` characters, which must be certain."""
        if self.fixed is None:
            return Word(self.text[count:])
        outline = self.outline and self.outline[count:]
        return replace(self, text=self.text[count:], fixed=self.fixed - count, outline=outline)


# What a command prints: exact text, or a word that stands for each of its lines.
Stream = tuple[Word, ...]


def unknown(text: str, certainty: Certainty = Certainty.ANYTHING, *, downloaded: bool = False) -> Word:
    return Word(
        text, certainty, 0, downloaded=downloaded, outline=NUMBER if certainty == Certainty.NUMBER else None
    )


def pattern(text: str) -> Word:
    """Unquoted text, in which wildcards count."""
    wildcard = _WILDCARD.search(text)
    if not wildcard or (wildcard[0] == "[" and not {"]", "*", "?"} & set(text)):
        return Word(text)
    return Word(text, fixed=wildcard.start(), glob=True, many=True)


def picked_from(path: str) -> Word:
    return Word(path, Certainty.NAME, 0, glob=True, picked=True, has_blanks=bool(_BLANK.search(path)))


UNKNOWN_OUTPUT: Stream = (unknown("its input"),)
NUMBERS = Word("[a number]", Certainty.NUMBER, 0, outline=NUMBER, several=True)


def joined(pieces: list[Word]) -> Word:
    if len(pieces) == 1:
        return pieces[0]
    fixed, length = None, 0
    for piece in pieces:
        if fixed is None and piece.fixed is not None:
            fixed = length + piece.fixed
        length += len(piece.text)
    if fixed is None:
        return Word(
            "".join(piece.text for piece in pieces), quoted_tilde=bool(pieces) and pieces[0].quoted_tilde
        )
    outlines = [piece.code(NUMBER) for piece in pieces]
    is_picked = any(piece.picked for piece in pieces)
    certainty = max((piece.certainty for piece in pieces), default=Certainty.EXACT)
    return Word(
        "".join(piece.text for piece in pieces),
        certainty,
        fixed,
        glob=any(piece.glob for piece in pieces),
        picked=is_picked and sum(piece.certainty > Certainty.NUMBER for piece in pieces) == 1,
        many=any(piece.many for piece in pieces),
        splits=any(piece.splits for piece in pieces),
        downloaded=any(piece.downloaded for piece in pieces),
        has_blanks=any(
            piece.has_blanks or (piece.certainty == Certainty.EXACT and _BLANK.search(piece.text))
            for piece in pieces
        ),
        quoted_tilde=pieces[0].quoted_tilde,
        outline=None if None in outlines else "".join(filter(None, outlines)),
        several=any(piece.several for piece in pieces),
        is_revision=all(piece.exact or piece.is_revision for piece in pieces),
    )


def spaced(words: list[Word]) -> Word:
    return joined([piece for word in words for piece in (Word(" "), word)][1:])
