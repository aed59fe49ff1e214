"""A model server on loopback that plays a script, in the protocols of OpenAI, Anthropic and Gemini."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100  # of every reply


@dataclass
class Reply:
    text: str = ""
    tool: str | None = None
    args: dict | str = field(default_factory=dict)
    at_limit: bool = False  # the model ran into its output limit
    torn: bool = False  # the connection closes half-way through
    counted: bool = True

    @property
    def arguments(self):
        return self.args if isinstance(self.args, str) else json.dumps(self.args)


@dataclass
class Refusal:
    status: int
    message: str = "refused"
    retry_after: float = 0
    code: str = "error"


HANG = object()


def call(tool, **args):
    return Reply(tool=tool, args=args)


def _stop_reason(reply, *, at_limit, tool, text):
    if reply.at_limit:
        return at_limit
    return tool if reply.tool else text


def _chat(reply, request, name):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.tool:
        function = {"name": reply.tool, "arguments": reply.arguments}
        message["tool_calls"] = [{"index": 0, "id": name, "type": "function", "function": function}]
    finish = _stop_reason(reply, at_limit="length", tool="tool_calls", text="stop")
    choice = {"index": 0, "finish_reason": finish, "delta" if request.get("stream") else "message": message}
    body = {"id": name, "object": "chat.completion", "created": 1, "model": request["model"], "choices": [choice]}
    if reply.counted:
        total = INPUT_TOKENS + OUTPUT_TOKENS
        body["usage"] = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": total}
    return [body] if request.get("stream") else body


def _messages(reply, request, name):
    text, use = {"type": "text", "text": reply.text}, {"type": "tool_use", "id": name, "name": reply.tool}
    stop = _stop_reason(reply, at_limit="max_tokens", tool="tool_use", text="end_turn")
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    body = {"id": name, "type": "message", "role": "assistant", "model": request["model"], "usage": usage}
    if not request.get("stream"):
        return body | {"content": [use | {"input": reply.args} if reply.tool else text], "stop_reason": stop}
    block = use | {"input": {}} if reply.tool else text | {"text": ""}
    delta = (
        {"type": "input_json_delta", "partial_json": reply.arguments} if reply.tool else text | {"type": "text_delta"}
    )
    return [
        {"type": "message_start", "message": body | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(reply, request, name):
    text = {"type": "output_text", "text": reply.text, "annotations": []}
    item = {"type": "message", "role": "assistant", "content": [text]}
    if reply.tool:
        item = {"type": "function_call", "call_id": name, "name": reply.tool, "arguments": reply.arguments}
    item |= {"id": f"item_{name}", "status": "completed"}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    body = {"id": name, "object": "response", "created_at": 1, "model": request["model"], "status": "completed"}
    body |= {"output": [item], "usage": usage}
    if reply.at_limit:
        body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if not request.get("stream"):
        return body
    return [
        {"type": "response.created", "response": body | {"output": [], "status": "in_progress"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": body},
    ]


def _gemini(reply, request, name):
    part = {"functionCall": {"name": reply.tool, "args": reply.args}} if reply.tool else {"text": reply.text}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    usage["totalTokenCount"] = INPUT_TOKENS + OUTPUT_TOKENS
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


_PROTOCOLS = {
    "/chat/completions": _chat,
    "/messages": _messages,
    "/responses": _responses,
    ":streamGenerateContent": _gemini,
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_error(426 if self.headers.get("Upgrade") else 404)  # 426 sends Codex from WebSockets to HTTP

    def do_POST(self):
        server, path = self.server, self.path.partition("?")[0]
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        protocol = next((render for ending, render in _PROTOCOLS.items() if path.endswith(ending)), None)
        if not protocol:
            return self.send_error(404)
        request = json.loads(data)
        server.requests.append(request)
        server.headers.append(dict(self.headers))
        step = server.script[min(len(server.requests), len(server.script)) - 1]  # the last step repeats
        if step is HANG:
            return server.closing.wait()
        if isinstance(step, Refusal):
            error = {"type": step.code, "code": step.code, "message": step.message}
            return self._send(step.status, {"type": "error", "error": error}, {"Retry-After": step.retry_after})
        return self._send(200, protocol(step, request, f"call_{len(server.requests)}"), {}, step.torn)

    def _send(self, status, body, headers, torn=False):
        kind, text = "application/json", json.dumps(body)
        if isinstance(body, list):
            events = (f"event: {chunk['type']}\n" if "type" in chunk else "" for chunk in body)
            text = "".join(f"{event}data: {json.dumps(chunk)}\n\n" for event, chunk in zip(events, body, strict=True))
            kind = "text/event-stream"
        self.send_response(status)
        for name, value in {
            "Content-Type": kind,
            "Content-Length": len(text),
            "Connection": "close",
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text[: len(text) // 2 if torn else None].encode())

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def serving(*script):
    """The server: `url` is its address, and `requests` and `headers` are what it was sent."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.requests, server.headers, server.closing = script, [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
