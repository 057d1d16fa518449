"""A call in; what it will really do out. Pure and deterministic: no Django, no I/O, no model."""

from effects.analysis import Analysis, Effect, Risk
from effects.tools import analyse, schema_of

__all__ = ["Analysis", "Effect", "Risk", "analyse", "schema_of"]
