import asyncio

from pydantic import TypeAdapter
from pydantic_ai import Agent, DeferredToolRequests, FunctionToolset, ModelMessagesTypeAdapter, RunContext
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from signoff_client.pydantic_ai import Signoff

from conformance import stage

REQUESTS = TypeAdapter(DeferredToolRequests)


def scripted(turns, heard):
    """Makes each turn's calls, given as (tool, arguments), and then ends. Every turn reuses the same ids."""

    async def reply(messages, info):
        heard.extend(str(part.content) for each in messages if each.kind == "request" for part in each.parts)
        done = sum(message.kind == "response" for message in messages)
        turn = turns[done] if done < len(turns) else []
        calls = [ToolCallPart(name, args, f"call_{n}") for n, (name, args) in enumerate(turn)]
        return ModelResponse(calls or [TextPart("Done")])

    return FunctionModel(reply, model_name="script")


def append(ctx: RunContext[stage.Stage], note: str) -> str:
    return ctx.deps.append(note)


class Driver(stage.Driver):
    def leg(self, saved=None):
        signoff = Signoff(self.stage.gate())
        agent = Agent(self.model, capabilities=[signoff], output_type=[str, DeferredToolRequests])
        options = {"user_prompt": self.stage.goal}
        if saved:
            options = {
                "message_history": ModelMessagesTypeAdapter.validate_json(saved[0]),
                "deferred_tool_results": signoff.decisions(REQUESTS.validate_json(saved[1]), timeout=0),
            }
        result = asyncio.run(agent.run(deps=self.stage, toolsets=[FunctionToolset([append])], **options))
        if result.output != "Done":
            self.saved = result.all_messages_json(), REQUESTS.dump_json(result.output)
        return result.output == "Done"

    def start(self, notes):
        self.sent = []
        self.model = scripted(
            [[("append", {"note": note}) for note in turn] for turn in self.turns(notes)], self.sent
        )
        self.leg()
        self.first = self.saved

    def resume(self):
        return self.leg(self.saved)

    def replay(self):
        assert self.leg(self.first)

    def heard(self):
        return "\n".join(self.sent)
