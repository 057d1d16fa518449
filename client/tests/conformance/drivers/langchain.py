import pickle

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from signoff_client.langchain import Signoff

from conformance import stage

THREAD = {"configurable": {"thread_id": "1"}}


class Model(GenericFakeChatModel):
    """Makes each turn's calls, given as (tool, arguments), and then ends. Every turn reuses the same ids."""

    messages: object = None
    turns: list
    heard: object

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        self.heard.extend(str(message.content) for message in messages if message.type != "ai")
        done = sum(message.type == "ai" for message in messages)
        turn = self.turns[done] if done < len(self.turns) else []
        calls = [{"id": f"call_{n}", "name": name, "args": args} for n, (name, args) in enumerate(turn)]
        reply = AIMessage(
            "" if calls else "Done", tool_calls=calls, response_metadata={"model_name": "script"}
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


def dump(saver):
    storage = {thread: dict(spaces) for thread, spaces in saver.storage.items()}
    return pickle.dumps((storage, dict(saver.writes), dict(saver.blobs)))


def load(saved):
    saver = InMemorySaver()
    storage, writes, blobs = pickle.loads(saved)
    for thread, spaces in storage.items():
        saver.storage[thread].update(spaces)
    saver.writes.update(writes)
    saver.blobs.update(blobs)
    return saver


class Driver(stage.Driver):
    def build(self, signoff, model, tools, saver):
        return create_agent(model, tools, middleware=[signoff], checkpointer=saver, context_schema=dict)

    def invoke(self, graph, input, context):
        return graph.invoke(input, THREAD, context=context)

    def leg(self, saver, input=None):
        @tool
        def append(note: str, runtime: ToolRuntime[dict]) -> str:
            """Appends a note."""
            return runtime.context["append"](note)

        signoff = Signoff(self.stage.gate())
        graph = self.build(signoff, self.model, [append], saver)
        input = input or signoff.decisions(graph, THREAD, timeout=0)
        result = self.invoke(graph, input, {"append": self.stage.append})
        self.saved = dump(saver)
        return "__interrupt__" not in result

    def start(self, notes):
        self.model = Model(
            turns=[[("append", {"note": note}) for note in turn] for turn in self.turns(notes)], heard=[]
        )
        self.leg(InMemorySaver(), {"messages": [("user", self.stage.goal)]})
        self.first = self.saved

    def resume(self):
        return self.leg(load(self.saved))

    def replay(self):
        assert self.leg(load(self.first))

    def heard(self):
        return "\n".join(self.model.heard)
