"""What makes two calls similar: the same tool doing the same kinds of things, to whatever targets."""

import hashlib

from effects import Analysis

MOST_EFFECTS = 200


def kind_of(tool: str, analysis: Analysis) -> str:
    changes = [effect for effect in analysis.effects if effect.verb != "read"] or analysis.effects
    shapes = {
        # For code that we can't see into, the program is all that there is to go by.
        effect.text.replace(
            effect.target, " ".join(effect.target.split()[:2]) if effect.verb == "run" else "", 1
        )
        if tool == "Bash"
        else effect.verb
        for effect in changes[:MOST_EFFECTS]
    }
    described = "\n".join([tool, analysis.risk, str(analysis.touches_secrets), *sorted(shapes)])
    return hashlib.sha256(described.encode()).hexdigest()[:16]
