"""The names under which changes are announced (see `common.hub`)."""

from uuid import UUID


def call(call_id: UUID) -> str:
    return f"call:{call_id}"


def run(run_id: UUID) -> str:
    return f"run:{run_id}"


def viewers(call_id: UUID) -> str:
    return f"viewers:{call_id}"


def inbox(workspace_id: int) -> str:
    return f"inbox:{workspace_id}"


def resumable(agent_id: int) -> str:
    return f"resumable:{agent_id}"
