"""Hosted services, scripted from their documents, their clients' types and their users' reports.

Each is a function of the request. It calls `add` once and then answers, and refuses what the real
service refuses.
"""

import json
from dataclasses import dataclass

import pytest

from flask_a2a import Turn
from flask_a2a.llm import Overflow
from flask_a2a.llm.tools import Tool
from support.model_server import Reply, calls, counts, delta, events, refuses, says

CALL = {"id": "D681PevKs", "function": {"name": "add", "arguments": '{"a": 2}'}}


def add(a: int, turn: Turn) -> int:
    """Its question ends the turn, so the model's message has to come back from the store."""
    return a + turn.confirm("Add?")


def chunk(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def as_json(body, status=400):
    return Reply(json.dumps(body), status, "application/json")


def replies_in(request):
    return [each for each in request["messages"] if each["role"] == "assistant"]


SIGNED = {"extra_content": {"google": {"thought_signature": "EjQKMgEM+/8="}}}


def gemini_error(words):
    return as_json([{"error": {"code": 400, "message": words, "status": "INVALID_ARGUMENT"}}])


def gemini(request):
    if not (replies := replies_in(request)):  # Its calls have no index, and end in "stop".
        return events(chunk("stop", role="assistant", tool_calls=[CALL | SIGNED]))
    if replies[0]["tool_calls"][0].get("extra_content") != SIGNED["extra_content"]:
        return gemini_error("Function call is missing a thought_signature in functionCall parts.")
    return says("It is 3.")


def deepseek(request):
    if not (replies := replies_in(request)):
        thoughts = [chunk(content=None, reasoning_content=each) for each in ("", "Hm", "Hm", ".")]
        return events(*thoughts, chunk("tool_calls", tool_calls=[CALL | {"index": 0}]))
    if replies[0].get("reasoning_content") != "HmHm.":
        return refuses(400, "The reasoning_content in the thinking mode must be passed back.")
    return says("It is 3.")


def openrouter(request):
    detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    sealed = {"type": "reasoning.encrypted", "data": "c2VhbGVk", "index": 1}
    if not (replies := replies_in(request)):
        pieces = [detail | {"text": "I add"}, detail | {"text": "."}, detail | {"signature": "s"}]
        thoughts = [chunk(role="assistant", reasoning_details=[each]) for each in [*pieces, sealed]]
        return events(*thoughts, chunk("tool_calls", tool_calls=[CALL | {"index": 0}]))
    whole = detail | {"text": "I add.", "signature": "s"}
    if replies[0].get("reasoning_details") != [whole, sealed]:
        return refuses(400, "Invalid `signature` in `thinking` block")
    return says("It is 3.")


def thinking(words):
    return {"type": "thinking", "thinking": [{"type": "text", "text": words}]}


def mistral(request):
    known = {"model", "messages", "stream", "tools", "role", "content", "tool_calls"}
    given = [*request, *(name for each in replies_in(request) for name in each)]
    if extra := [{"type": "extra_forbidden", "loc": [name]} for name in given if name not in known]:
        return as_json({"object": "error", "message": {"detail": extra}}, 422)
    thoughts = [chunk(role="assistant", content=""), delta([thinking("H")]), delta([thinking("m")])]
    if "tools" in request and not replies_in(request):
        call = CALL | {"index": 0, "function": {"name": "add", "arguments": {"a": 2}}}
        return events(*thoughts, chunk("tool_calls", tool_calls=[call]))
    both = delta([thinking("."), {"type": "text", "text": "It "}])
    return events(*thoughts, both, delta("is 3.", "stop") | {"usage": counts(9, 4)["usage"]})


def groq(request):
    """It sends a field that it does not take back."""
    if not (replies := replies_in(request)):
        thought = chunk(reasoning="Hm", channel="analysis")
        return events(thought, thought, chunk("tool_calls", tool_calls=[CALL | {"index": 0}]))
    if "channel" in replies[0]:
        return refuses(400, "'messages.2' : property 'channel' is unsupported")
    return says("It is 3.")


@pytest.mark.parametrize("service", [gemini, deepseek, openrouter, mistral, groq])
def test_what_a_models_message_carried_goes_back_with_it(chat, server, service):
    server.act_as(service)
    agent = chat(add)
    done = agent.send("yes", task=agent.send("What is 2 + 1?"))
    assert (done.state, done.text, server.results) == ("completed", "It is 3.", ["3"]), done.message
    assert agent.send("And again?", context_id=done.context_id).text == "It is 3."


def test_fields_in_a_calls_pieces_and_sealed_blocks_are_all_kept(chat, server):
    first = CALL | SIGNED | {"index": 0, "function": CALL["function"] | {"caller": "x"}}
    later = {"index": 0, "id": "", "extra_content": {"google": {"thought": True}}}
    sealed = [{"type": "redacted_thinking", "data": each} for each in ("AAA=", "BBB=")]
    blocks = [chunk(thinking_blocks=[each]) for each in sealed]
    server.script(events(*blocks, chunk(tool_calls=[first]), chunk("stop", tool_calls=[later])))
    agent = chat(add)
    agent.send("yes", task=agent.send("Hi"))
    [reply] = replies_in(server.requests[-1])
    [call] = reply["tool_calls"]
    assert (reply["thinking_blocks"], call["function"]) == (sealed, first["function"])
    assert list(call["extra_content"]["google"]) == ["thought_signature", "thought"]


def test_mistrals_thinking_goes_back_in_one_piece_and_is_never_shown(chat, server):
    server.act_as(mistral)
    agent = chat()
    first = agent.send("Hi")
    agent.send("Again", context_id=first.context_id)
    assert first.text == "It is 3."
    assert first.artifacts[0].metadata["usage"] == {"inputTokens": 9, "outputTokens": 4}
    [reply] = replies_in(server.requests[-1])
    assert reply["content"] == [thinking("Hm."), {"type": "text", "text": "It is 3."}]
    assert ["stream_options" in each for each in server.requests] == [True, False, False]


def test_a_conversation_goes_on_at_another_service(chat, server):
    server.act_as(deepseek)
    agent = chat(add)
    done = agent.send("yes", task=agent.send("What is 2 + 1?"))
    server.act_as(mistral)
    assert agent.send("And again?", context_id=done.context_id).text == "It is 3."


def test_a_refusal_is_not_put_down_to_the_fields_that_were_left_out(chat, server):
    server.act_as(gemini)
    agent = chat(add)
    asked = agent.send("What is 2 + 1?")
    server.act_as(lambda sent: gemini_error("No.") if "EjQK" in str(sent) else gemini(sent))
    assert agent.send("yes", task=asked).message.endswith("(HTTP 400): No.")


def test_geminis_overflow_is_one(agent_of, model, server):
    words = (
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
    )
    server.answer = lambda _: gemini_error(words)

    def careful(turn):
        try:
            return "".join(model.stream(turn, "", turn.text))
        except Overflow:
            return "Caught"

    assert agent_of(careful).send("Hi").text == "Caught"


NEEDS_NONE = (
    "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


def schema_fault(schema):
    kinds = schema.get("type", "")
    if "object" in kinds and "properties" not in schema:
        return "object schema missing properties"
    if "array" in kinds and not isinstance(schema.get("items"), dict):
        return "array schema missing items"
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    inner += [*schema.get("anyOf", []), *([schema["items"]] if "items" in schema else [])]
    return next(filter(None, map(schema_fault, inner)), None)


def openai(request):
    schemas = [each["function"]["parameters"] for each in request["tools"]]
    if request.get("reasoning_effort") != "none":
        return refuses(400, NEEDS_NONE)
    if len(schemas) > 128:
        return refuses(400, "Invalid 'tools': array too long.")
    if any(each.get("type") != "object" or each.keys() & {"anyOf", "oneOf"} for each in schemas):
        return refuses(400, "schema must have type 'object' and not have 'anyOf' at the top level")
    if fault := next(filter(None, map(schema_fault, schemas)), None):
        return refuses(400, f"Invalid schema for function: {fault}.")
    return says("Done.") if replies_in(request) else calls(("move", {"to": [1, 2]}))


@dataclass
class Route:
    items: list[tuple[str, int]]
    default: tuple[float, float] | None = None


def move(to: tuple[int, int], via: Route | None = None, notes: dict | None = None):
    return f"At {to}"


class Offering:
    """Tools with other people's schemas, as an MCP server has."""

    def __init__(self, *schemas):
        self.schemas = schemas

    def tools(self, turn):
        return [Tool("other", "", schema, None) for schema in self.schemas]


def test_openais_refusal_is_given_in_its_own_words_and_a_keyword_mends_it(chat, server):
    server.act_as(openai)
    refused = chat(move).send("Go").message
    assert refused.endswith(NEEDS_NONE) and "OPENAI_MODEL" not in refused
    assert chat(move, reasoning_effort="none").send("Go").text == "Done."
    assert server.results == ["At (1, 2)"]


def test_any_tools_schema_is_made_one_that_openai_takes(chat, server):
    server.act_as(openai)
    text = {"type": "string"}
    loose = {"a": {"type": ["array", "null"]}, "b": {"type": "array", "items": [text, text]}}
    loose["c"] = {"type": "object", "default": {"type": "array"}}
    either = {"anyOf": [{"properties": {"id": text}}, {"properties": {"name": text}}]}
    others = Offering({}, {"type": "object"}, {"type": "object", "properties": loose}, either)
    assert chat(move, others, reasoning_effort="none").send("Go").text == "Done."
    *_, mended, merged = [each["function"]["parameters"] for each in server.requests[0]["tools"]]
    assert list(merged["properties"]) == ["id", "name"]
    assert mended["properties"]["c"] == loose["c"] | {
        "properties": {},
        "additionalProperties": True,
    }


def test_more_tools_than_the_api_takes_is_a_clear_error(chat, server):
    server.act_as(openai)
    assert chat(move, Offering(*[{}] * 127), reasoning_effort="none").send("Go").text == "Done."
    refused = chat(move, Offering(*[{}] * 128), reasoning_effort="none").send("Go").message
    assert "given 129 tools, and the API takes 128" in refused and "only=" in refused
