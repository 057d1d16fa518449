"""Whether this machine can resume a session."""

import os
import uuid
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions, project_key_for_directory


def transcript_folder(options: ClaudeAgentOptions) -> Path:
    env = {**os.environ, **options.env}
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude"), "projects")


def is_session_id(text: str) -> bool:
    """It is about to be part of a path and of a command line."""
    try:
        return str(uuid.UUID(text)) == text
    except ValueError:
        return False


async def has_transcript(options: ClaudeAgentOptions, session_id: str, cwd: str) -> bool:
    if not is_session_id(session_id):
        return False
    project = project_key_for_directory(cwd)
    if options.session_store is not None:
        return bool(await options.session_store.load({"project_key": project, "session_id": session_id}))
    return (transcript_folder(options) / project / f"{session_id}.jsonl").is_file()
