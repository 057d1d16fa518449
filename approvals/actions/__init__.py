"""One function for each change to a call or a run. Browser, Slack, API and timers all come through here.

Each takes the actor first and returns an `Action`; `common.executors` runs it.
"""
