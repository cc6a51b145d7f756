"""Calls agents from google-adk, in each way that it can, and prints what ADK made of the replies.

The arguments are a URL with `summarizer`, `booking` and `streaming` under it, and a text.
"""

import asyncio
import json
import sys
import uuid

import httpx
from a2a.client import ClientConfig, ClientFactory
from google.adk.agents import LlmAgent, LoopAgent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.genai.types import Content, FunctionResponse, Part

URL, TEXT = sys.argv[1:]


class Scripted(BaseLlm):
    """Does what its `model` names, and repeats a tool's result."""

    async def generate_content_async(self, llm_request, stream=False):
        last = llm_request.contents[-1].parts[-1]
        if last.function_response:
            part = Part(text=last.function_response.response["result"])
        elif self.model == "call":
            part = Part.from_function_call(name="remote", args={"request": last.text})
        elif self.model == "transfer":
            part = Part.from_function_call(name="transfer_to_agent", args={"agent_name": "remote"})
        else:
            part = Part(text="A draft.")
        yield LlmResponse(content=Content(role="model", parts=[part]))


def remote(agent, skill, **options):
    card = f"{URL}/{agent}/.well-known/agent-card.json"
    return RemoteA2aAgent(
        "remote", card, a2a_request_meta_provider=lambda *_: {"skillId": skill}, **options
    )


def as_tool(agent):
    return LlmAgent(name="boss", model=Scripted(model="call"), tools=[AgentTool(agent)])


def as_sub_agent(agent):
    return LlmAgent(name="boss", model=Scripted(model="transfer"), sub_agents=[agent])


def in_loop(agent):
    """The second round holds nothing that the user said."""
    writer = LlmAgent(name="writer", model=Scripted(model="draft"))
    return LoopAgent(name="loop", max_iterations=2, sub_agents=[writer, agent])


def client(**options):
    config = ClientConfig(httpx_client=httpx.AsyncClient(timeout=30), **options)
    return {"a2a_client_factory": ClientFactory(config)}


def only_the_users_words(ctx, name, convert):
    """A `context_builder` that leaves out what ADK's other agents did, and keeps ADK's mark."""
    parts = [convert(part) for part in ctx.user_content.parts]
    for part in parts:
        part.metadata.update({"is_user_input": True})
    replies = [e.custom_metadata or {} for e in ctx.session.events if e.author == name]
    return parts, replies[-1].get("a2a:context_id") if replies else None


async def talk(agent, *messages):
    """The texts that ADK's session keeps. A dict is the form that answers the last question."""
    runner, session_id = InMemoryRunner(agent), str(uuid.uuid4())
    ids = {"user_id": "ada", "session_id": session_id}
    await runner.session_service.create_session(app_name=runner.app_name, **ids)
    calls = []
    for message in messages:
        if isinstance(message, dict):
            form = FunctionResponse(id=calls[-1].id, name=calls[-1].name, response=message)
            part = Part(function_response=form)
        else:
            part = Part(text=message)
        async for event in runner.run_async(new_message=Content(role="user", parts=[part]), **ids):
            calls += event.get_function_calls()
    session = await runner.session_service.get_session(app_name=runner.app_name, **ids)
    said = [each.content for each in session.events if each.content and each.author != "user"]
    parts = [part for content in said for part in content.parts if not part.thought]
    return [
        part.inline_data.data.decode() if part.inline_data else part.text
        for part in parts
        if part.inline_data or part.text is not None
    ]


async def main():
    summarizer = "summarizer", "summarize"
    plain = {"context_builder": only_the_users_words}
    return {
        "tool": await talk(as_tool(remote(*summarizer)), TEXT),
        "tool, not legacy": await talk(as_tool(remote(*summarizer, use_legacy=False)), TEXT),
        "tool, not streamed": await talk(
            as_tool(remote(*summarizer, **client(streaming=False))), TEXT
        ),
        "sub-agent": await talk(as_sub_agent(remote("streaming", "count")), "Go"),
        "plain summary": await talk(as_sub_agent(remote(*summarizer, **plain)), TEXT),
        "plain booking": await talk(as_sub_agent(remote("booking", "book", **plain)), "Tokyo", "3"),
        "loop": await talk(in_loop(remote("streaming", "count")), "Go"),
        "with data": await talk(remote("streaming", "with_data"), "Go"),
        "failed": await talk(remote("streaming", "fail"), "Go"),
        "canceled tool": await talk(as_tool(remote("streaming", "cancel")), "Go"),
        "answered in words": await talk(remote("streaming", "greet"), "Go", "Ada"),
        "answered by form": await talk(remote("streaming", "greet"), "Go", {"result": "Ada"}),
    }


print(json.dumps(asyncio.run(main())))
