"""The real hook process, given events of the shape that Claude Code sends."""

import json

from hook_process import Terminal, answer, tool

from conformance import stage


class Driver(stage.Driver):
    pauses = False

    def start(self, notes):
        self.terminal = Terminal(self.stage.bench)
        self.terminal.write(self.stage.goal)
        self.told = []
        self.uses = [tool("mcp__notes__append", note=note) for note in notes]
        self.going = [stage.in_background(lambda use=use: self._use(use)) for use in self.uses]

    def _use(self, use):
        process = self.terminal.start("PreToolUse", **use)
        out, err = process.communicate(timeout=60)
        if process.returncode == 2:
            self.told.append(err)
            return
        said = json.loads(out or "{}").get("hookSpecificOutput", {})
        self.told.append(said.get("additionalContext", ""))
        if said.get("permissionDecision") == "deny":
            self.told.append(said["permissionDecisionReason"])
            return
        # Like Claude Code with an allow rule, this runs whatever was not blocked.
        input = said.get("updatedInput", use["tool_input"])
        result = {"tool_input": input, "tool_response": self.stage.append(input["note"])}
        answer(self.terminal.start("PostToolUse", **use | result))
        id = use["tool_use_id"]
        made = {"type": "tool_use", "id": id, "name": use["tool_name"], "input": input}
        self.terminal.write([made], type="assistant")
        self.terminal.write([{"type": "tool_result", "tool_use_id": id, "content": result["tool_response"]}])
        if self.later and input["note"] != self.later:
            self._use(tool("mcp__notes__append", note=self.later))

    def resume(self):
        return all(turn.done() and turn.result() is None for turn in self.going)

    def replay(self):
        for use in self.uses:
            self._use(use)

    def heard(self):
        return "\n".join(self.told)
