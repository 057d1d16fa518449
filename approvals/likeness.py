"""What makes two calls similar: the same tool doing the same kinds of things, to whatever targets."""

import hashlib

from effects import Analysis, Effect

MOST_EFFECTS = 200


def kind_of(tool: str, analysis: Analysis) -> str:
    changes = [effect for effect in analysis.effects if effect.verb != "read"] or analysis.effects
    # A shell can do anything. For other tools, the name has said most of it.
    shapes = {_shape(effect) if tool == "Bash" else effect.verb for effect in changes[:MOST_EFFECTS]}
    described = "\n".join([tool, analysis.risk, str(analysis.touches_secrets), *sorted(shapes)])
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def _shape(effect: Effect) -> str:
    """The sentence without paths, numbers and addresses."""
    words = [word for word in effect.text.replace(f" {effect.target}", "", 1).split() if word.isalpha()]
    # For code that we can't see into, the program is all that there is to go by.
    return " ".join(words + effect.target.split()[:2] if effect.verb == "run" else words)
