"""Builds a call's evidence: sources, citations, checks and samples. Only `Grader` needs `anthropic`."""

from .checks import Rubric, checks_from_outcome
from .claims import INSTRUCTIONS
from .grading import Grader, Revised
from .reading import evidence_from
from .sampling import Best, best_of, proposal_of
from .sources import check_request, search_results, with_sources

__all__ = [
    "INSTRUCTIONS",
    "Best",
    "Grader",
    "Revised",
    "Rubric",
    "best_of",
    "check_request",
    "checks_from_outcome",
    "evidence_from",
    "proposal_of",
    "search_results",
    "with_sources",
]
