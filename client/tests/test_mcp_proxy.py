"""The proxy between the real MCP client and a real MCP server."""

import asyncio
import socket
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import mcp_servers
import pytest
import uvicorn
from bench import SIGNOFF_AGENT
from harness.server import wait_until
from mcp import Client, StdioServerParameters
from mcp_servers import notes
from mcp_types import ElicitResult


@pytest.fixture
def env(server, token):
    return {"SIGNOFF_URL": server.url, "SIGNOFF_TOKEN": token, "PATH": str(SIGNOFF_AGENT.parent)}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.fixture
def over_stdio(log):
    return ["--", *mcp_servers.command("notes", log)]


@pytest.fixture
def over_http(log, env):
    app, credentials = notes.build(log).streamable_http_app(), set()

    async def watched(scope, receive, send):
        if scope["type"] == "http":
            credentials.add(dict(scope["headers"]).get(b"authorization"))
        await app(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(watched, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        env["NOTES_KEY"] = "sample"
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        yield ["--url", url, "--header", "Authorization: Bearer ${NOTES_KEY}"]
        server.should_exit = True
        thread.join()
    assert credentials == {b"Bearer sample"}


def calls(reviewer, name):
    return [call for call in reviewer.list_calls(limit=20) if call.tool.startswith(f"mcp__{name}__")][::-1]


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
@pytest.mark.parametrize("transport", ["over_stdio", "over_http"])
def test_a_whole_session(request, transport, mode, version, env, log, reviewer, reviewer_token, run_key):
    options = ["mcp", "--name", run_key, "--wait", "0", *request.getfixturevalue(transport)]
    progress = []

    async def answer(context, params):
        return ElicitResult(action="accept", content={"name": "Sample"})

    async def progressed(done, total, message):
        progress.append((done, total))

    async def edited(client, tool):
        waiting = await client.call_tool(tool, {"note": "draft"})
        call = calls(reviewer, run_key)[-1]
        assert waiting.is_error
        assert f"waiting for approval at {call.url}" in waiting.content[0].text
        reviewer.choose(call, "edit", input={"note": "finál"})
        result = await client.call_tool(tool, {"note": "draft"}, progress_callback=progressed)
        assert "A person edited this call" in result.content[-1].text
        return result.structured_content

    async def session():
        proxy = StdioServerParameters(command=str(SIGNOFF_AGENT), args=options, env=env)
        async with Client(proxy, mode=mode, elicitation_callback=answer) as client:
            assert client.protocol_version == version
            assert (await client.read_resource("notes://title")).contents[0].text == "Sample notes"
            assert (await client.get_prompt("summarise")).messages[0].content.text == "Summarise the notes"
            listed = (await client.list_tools()).tools[0]
            assert listed.output_schema
            assert await edited(client, "append") == {"result": "Noted finál"}
            assert await edited(client, "sign") == {"result": "Noted finál by Sample"}
            return listed

    listed = asyncio.run(session())
    assert log.read_text().splitlines() == ["finál", "finál by Sample"]
    assert (1, 2) in progress
    assert [call.status for call in calls(reviewer, run_key)] == ["succeeded", "succeeded"]
    known = httpx.get(
        f"{env['SIGNOFF_URL']}/api/v1/tools?cursor=mcp__{run_key}",
        headers={"Authorization": f"Bearer {reviewer_token}"},
    ).json()["items"][0]
    assert (known["server"], known["description"]) == (run_key, "Adds a line.")
    assert (known["schema"], known["annotations"]) == (listed.input_schema, {"destructiveHint": False})


def test_the_example(env, log, reviewer):
    example = Path(__file__).parents[1] / "examples" / "mcp_proxy.py"
    command = [sys.executable, example, "append", '{"note": "hello"}', *mcp_servers.command("notes", log)]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            [call] = wait_until(lambda: calls(reviewer, "example"), "the call")
            reviewer.choose(call, "approve")
            assert process.communicate(timeout=30)[0].endswith("Noted hello\n")
        finally:
            process.kill()
    assert log.read_text() == "hello\n"
