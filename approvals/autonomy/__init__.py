"""Backtests, proposed rules and incidents: where policy meets the history of calls."""
