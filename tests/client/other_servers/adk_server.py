"""Thinks, and then shouts, on google-adk. Arguments: PORT classic|new"""

import sys

import uvicorn
from google.adk.a2a.executor.a2a_agent_executor import A2aAgentExecutor
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.genai.types import Content, Part

port, executor = int(sys.argv[1]), sys.argv[2]


def response(*parts, partial=False):
    return LlmResponse(content=Content(role="model", parts=list(parts)), partial=partial)


class Shout(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        chunks = ["<", llm_request.contents[-1].parts[0].text.upper(), ">"]
        thought = Part(text="They want it louder.", thought=True)
        if "CHUNKS" in chunks[1]:
            for part in thought, *(Part(text=chunk) for chunk in chunks):
                yield response(part, partial=True)
        yield response(thought, Part(text="".join(chunks)))


def count_turns(callback_context):
    """A change of state is an event with no content."""
    callback_context.state["turns"] = callback_context.state.get("turns", 0) + 1


def make_executor(runner):
    return A2aAgentExecutor(runner=runner, force_new_version=executor == "new")


agent = LlmAgent(
    name="shout",
    description="Shouts.",
    model=Shout(model="shout"),
    before_agent_callback=count_turns,
)
app = to_a2a(agent, host="127.0.0.1", port=port, agent_executor_factory=make_executor)
uvicorn.run(app, port=port)
