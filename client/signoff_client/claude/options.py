"""The user's `ClaudeAgentOptions`, made safe: nothing may run, or change a call, behind the hook's back."""

import hashlib
import json
import os
from dataclasses import asdict, replace
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, HookCallback, HookMatcher, __version__

from ..errors import ConfigError
from ..records import Provenance
from .answers import deny

# A call may wait inside a hook. This is about the longest time-out that the CLI's timers hold.
HOOK_SECONDS = 24 * 86400

# Left out: subagents, whose calls can't be deferred, and tools that act later or move the working folder.
DEFAULT_TOOLS = (
    "AskUserQuestion",
    "Bash",
    "Edit",
    "Glob",
    "Grep",
    "NotebookEdit",
    "Read",
    "WebFetch",
    "WebSearch",
    "Write",
)

_OWN_HOOKS = "it can load hooks and commands that run without approval"
REFUSED_OPTIONS = {
    "allowed_tools": "Signoff's policy decides what runs unasked; use `tools` to choose which tools exist",
    "can_use_tool": "it could allow a call or change its input; a PreToolUse hook may still deny",
    "permission_prompt_tool_name": "it could allow a call or change its input",
    "setting_sources": _OWN_HOOKS,
    "settings": _OWN_HOOKS,
    "plugins": _OWN_HOOKS,
    "skills": "a skill's inline commands run without a hook",
    "cli_path": "another CLI may run a deferred call before the hook is in place",
}
REFUSED_UNDER_A_LEASE = dict.fromkeys(
    ("continue_conversation", "fork_session", "resume", "resume_session_at", "session_id"),
    "Signoff starts each session and resumes it under a lease",
)
SAFE_MODES = (None, "default", "dontAsk")
SAFE_FLAGS = ("debug", "debug-file", "replay-user-messages")

FIXED_ENV = {
    # Otherwise a command is shown in the folder of an earlier `cd`, and resumed in the session's own.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
    # A background task would be reported as done while it runs, and be killed by the next deferral.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    # These switch hooks off, bring in other hooks, or replay a turn that was cut short.
    "CLAUDE_CODE_SIMPLE": "",
    "CLAUDE_CODE_SAFE_MODE": "",
    "CLAUDE_CODE_PLUGIN_DIRS": "",
    "CLAUDE_CODE_RESUME_INTERRUPTED_TURN": "",
}


def check(options: ClaudeAgentOptions, leased: bool) -> None:
    refused = REFUSED_OPTIONS | (REFUSED_UNDER_A_LEASE if leased else {})
    problems = [f"{name}: {why}" for name, why in refused.items() if getattr(options, name)]
    if options.permission_mode not in SAFE_MODES:
        problems.append(f"permission_mode={options.permission_mode!r}: only Signoff may allow a call")
    for name, agent in (options.agents or {}).items():
        if agent.permissionMode not in SAFE_MODES or agent.skills or agent.background:
            problems.append(
                f"agents[{name!r}]: a subagent may not have skills, a looser mode or `background`"
            )
    if (options.hooks or {}).get("PermissionRequest"):
        problems.append("hooks['PermissionRequest']: it could allow a call or change its input")
    problems += [
        f"extra_args[{flag!r}]: only {', '.join(SAFE_FLAGS)} are known to leave the hook in place"
        for flag in options.extra_args
        if flag not in SAFE_FLAGS
    ]
    problems += [
        f"env[{name!r}]: Signoff needs it to be {value!r}"
        for name, value in FIXED_ENV.items()
        if options.env.get(name, value) != value
    ]
    if problems:
        raise ConfigError("These options could get round Signoff:\n- " + "\n- ".join(problems))


def hardened(options: ClaudeAgentOptions, token: str, *, leased: bool = True) -> ClaudeAgentOptions:
    check(options, leased)
    # The SDK can override an inherited variable, but not remove it.
    secrets = {
        name: ""
        for name, value in {**os.environ, **options.env}.items()
        if name.upper().startswith("SIGNOFF_") or token in value
    }
    hooks = dict(options.hooks or {})
    hooks["PreToolUse"] = [_restricted(matcher) for matcher in hooks.get("PreToolUse", [])]
    return replace(
        options,
        tools=list(DEFAULT_TOOLS) if options.tools is None else options.tools,
        hooks=hooks,
        env=options.env | secrets | FIXED_ENV,
        # Under "dontAsk", a question that the hook sends to `can_use_tool` never gets there.
        permission_mode="default",
        setting_sources=[],
        strict_mcp_config=True,
        verbatim_prompts=True,
        session_store_flush="eager",
        # The default of 1 MiB ends the session on a call that Signoff would take.
        max_buffer_size=options.max_buffer_size or 64 * 1024 * 1024,
    )


def with_hooks(options: ClaudeAgentOptions, **ours: HookCallback) -> ClaudeAgentOptions:
    """Each of ours matches every tool, and its failure is a denial."""
    hooks: Any = dict(options.hooks or {})
    for event, hook in ours.items():
        # A blocked Stop would make the model go on.
        matcher = HookMatcher(
            hooks=[hook], timeout=HOOK_SECONDS, on_failure=None if event == "Stop" else "block"
        )
        hooks[event] = [*hooks.get(event, []), matcher]
    return replace(options, hooks=hooks)


def _restricted(matcher: HookMatcher) -> HookMatcher:
    """The user's own PreToolUse hooks run beside ours. They may watch, add context and deny."""

    def restrict(hook: HookCallback) -> HookCallback:
        async def restricted(input: Any, tool_use_id: str | None, context: Any) -> Any:
            output: Any = await hook(input, tool_use_id, context)
            specific = (output or {}).get("hookSpecificOutput") or {}
            if "updatedInput" in specific or specific.get("permissionDecision") in ("ask", "defer"):
                return deny(
                    "This call was not run: another hook tried to change it or take over its approval."
                )
            if specific.get("permissionDecision") == "allow":
                rest = {key: value for key, value in specific.items() if not key.startswith("permission")}
                return output | {"hookSpecificOutput": rest}
            return output

        return restricted

    return replace(matcher, hooks=[restrict(hook) for hook in matcher.hooks])


def fingerprint(options: ClaudeAgentOptions) -> str:
    """Equal for options that make the same agent. Folder, environment and credentials are left out."""
    facts = _toolset(options) | {
        "system_prompt": options.system_prompt,
        "model": options.model,
        "agents": {name: _given(asdict(agent)) for name, agent in (options.agents or {}).items()},
        "hooks": {event: [each.matcher for each in hooks] for event, hooks in (options.hooks or {}).items()},
        "sandbox": options.sandbox,
        "user": options.user,
        "add_dirs": options.add_dirs,
        "output_format": options.output_format,
        "max_turns": options.max_turns,
        "max_budget_usd": options.max_budget_usd,
        "session_store": options.session_store is not None or None,
    }
    return "claude:" + _hash(_given(facts))[:32]


def provenance_of(options: ClaudeAgentOptions, stated: Provenance | None) -> Provenance:
    """What the caller has `stated`, and for the rest what the hardened options tell."""
    stated, env = stated or Provenance(), {**os.environ, **options.env}
    clouds = [
        cloud
        for cloud in ("bedrock", "vertex", "foundry")
        if env.get(f"CLAUDE_CODE_USE_{cloud.upper()}", "").strip().lower() in ("1", "true", "yes", "on")
    ]
    # The SDK's version stands for the bundled CLI's own prompt and built-in tools.
    sdk = f"claude-agent-sdk {__version__}"
    trace = {"traceparent": env["TRACEPARENT"][:255]} if env.get("TRACEPARENT") else {}
    return Provenance(
        stated.model or options.model or None,
        stated.api or f"{clouds[0] if clouds else 'anthropic'} messages",
        stated.prompt_version or f"{sdk}, sha256:{_hash(options.system_prompt)[:12]}",
        stated.toolset_version or f"{sdk}, sha256:{_hash(_toolset(options))[:12]}",
        stated.correlation_ids or trace or None,
        stated.acts_for,
    )


def _toolset(options: ClaudeAgentOptions) -> dict[str, Any]:
    servers = options.mcp_servers
    return {
        "tools": options.tools,
        "disallowed_tools": sorted(options.disallowed_tools),
        "mcp_servers": sorted(servers) if isinstance(servers, dict) else servers,
    }


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    # So that an option added by a later release doesn't strand the runs that are parked.
    return {name: value for name, value in fields.items() if value is not None}
