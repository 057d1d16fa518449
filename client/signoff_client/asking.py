"""Questions for a person. Signoff never lets one run: it answers it, and an adapter passes the answer on."""

from typing import NoReturn

from .errors import ConfigError
from .records import JsonObject

CHOICE_TOOL = "AskUserQuestion"
FORM_TOOL = "AskUserForm"
FORM_DESCRIPTION = (
    "Asks a person to fill in a form, and returns the values. "
    "Use it only for facts or choices that you can't work out yourself, and ask for them all at once."
)
FORM_INPUT: JsonObject = {
    "type": "object",
    "properties": {
        "prompt": {"type": "string", "description": "What you need, and why."},
        "schema": {
            "type": "object",
            "description": 'The JSON Schema of the form: {"type": "object", "properties": {...}, '
            '"required": [...]}. Give each field a description.',
        },
    },
    "required": ["prompt", "schema"],
}
ASK_YOUR_PARENT = (
    "A subagent can't ask a person. End your turn now, and put your question, with its options, in your "
    "final message, so that the agent that started you can ask it."
)


def never_runs(*args: object, **input: object) -> NoReturn:
    """The body of each adapter's `ask_tool`."""
    raise ConfigError(f"{FORM_TOOL} works only behind Signoff. Don't list it as ungated.")
