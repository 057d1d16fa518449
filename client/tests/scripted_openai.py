"""A model for the OpenAI Agents SDK. Importing this turns tracing off, so that nothing leaves loopback."""

from agents.testing import ModelStep, ScriptedModel, assistant_message

from agents import set_tracing_disabled

set_tracing_disabled(True)


def scripted(*turns):
    """Makes the first turn of calls that has no results yet, so it can join a restored conversation."""

    def respond(call):
        answered = {item["call_id"] for item in call.input if item.get("type") == "function_call_output"}
        left = [turn for turn in turns if turn[0].call_id not in answered]
        return left[0] if left else [assistant_message("Done")]

    return ScriptedModel([ModelStep.respond(respond)] * 20)


def heard(model):
    results = [item for call in model.calls[-1:] for item in call.input if "output" in item]
    return "\n".join(str(item["output"]) for item in results)
