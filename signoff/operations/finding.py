"""One line of the status page or of `signoff doctor`. No Django here."""

from typing import Literal, NamedTuple

Level = Literal["ok", "warning", "failed"]


class Finding(NamedTuple):
    name: str
    level: Level
    text: str
    advice: str = ""

    @property
    def advice_parts(self) -> list[str]:
        """Words and commands by turns."""
        return self.advice.split("`")
