"""A graph built by hand, run with asyncio."""

import asyncio

from langgraph.graph import START, MessagesState, StateGraph

from conformance.drivers import langchain


def build(signoff, model, tools, saver):
    graph = StateGraph(MessagesState, context_schema=dict)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", signoff.tool_node(tools, handle_tool_errors=True))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", signoff.route)
    graph.add_edge("tools", "model")
    return graph.compile(checkpointer=saver)


class Driver(langchain.Driver):
    build = staticmethod(build)

    def invoke(self, graph, input, context):
        return asyncio.run(graph.ainvoke(input, langchain.THREAD, context=context))
