"""A stand-in for the Messages API, on loopback. It plays a script and records what the model is sent."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "claude-scripted-1"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 20


def say(text):
    return {"type": "text", "text": text}


def cite(text, source, block, quote):
    place = {"search_result_index": source, "start_block_index": block, "end_block_index": block + 1}
    return say(text) | {"citations": [{"type": "search_result_location", "cited_text": quote, **place}]}


def use(tool, **input):
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool, "input": input}


def bash(command, **more):
    return use("Bash", command=command, **more)


class Reply(list):
    """A turn's blocks, with other fields of the message, such as its `stop_reason`."""

    def __init__(self, *blocks, **fields):
        super().__init__(blocks)
        self.fields = fields


def text_of(content):
    """All the text in a message's content, tool results included."""
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or text_of(block.get("content", "")) for block in content)


class Conversation:
    """A turn is a list of blocks, an HTTP status, or a function that returns one. Then comes "Done."."""

    def __init__(self, turns):
        self.turns = list(turns)
        self.requests = []

    def answer(self, request):
        self.requests.append(request)
        turn = self.turns.pop(0) if self.turns else [say("Done.")]
        return turn() if callable(turn) else turn

    def heard(self, index=-1):
        """Everything in one request that the model didn't say itself."""
        messages = self.requests[index]["messages"]
        return "\n".join(
            text_of(message["content"]) for message in messages if message["role"] != "assistant"
        )

    def tool_results(self, index=-1):
        contents = [message["content"] for message in self.requests[index]["messages"]]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        return [block for block in blocks if block["type"] == "tool_result"]


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.conversations = {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, prompt, *turns):
        """The turns to play in the conversation that opens with `prompt`."""
        self.conversations[prompt] = Conversation(turns)
        return self.conversations[prompt]

    def answer(self, request):
        opening = text_of(next(m["content"] for m in request["messages"] if m["role"] == "user"))
        prompt = next(line for line in opening.splitlines() if line in self.conversations)
        return self.conversations[prompt].answer(request)

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        blocks = self.server.answer(request)
        if isinstance(blocks, int):
            problem = {
                "type": "error",
                "error": {"type": "invalid_request_error", "message": "Scripted failure"},
            }
            return self._send(blocks, "application/json", json.dumps(problem))
        if not request.get("stream"):
            return self._send(200, "application/json", json.dumps(_message(blocks)))
        events = "".join(
            f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(blocks)
        )
        return self._send(200, "text/event-stream", events)

    def _send(self, status, content_type, body):
        try:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())
        except ConnectionError:
            pass  # Some tests end the CLI in the middle of a request.

    def log_message(self, *_):
        pass


def _message(blocks):
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": MODEL,
        "content": blocks,
        "stop_reason": "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn",
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    } | getattr(blocks, "fields", {})


def _events(blocks):
    message = _message(blocks)
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
    opening = {**message, "content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"]},
        "usage": {"output_tokens": OUTPUT_TOKENS},
    }
    yield {"type": "message_stop"}
