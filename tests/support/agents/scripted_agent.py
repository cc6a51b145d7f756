"""Reacts as the A2A conformance kit expects: by how each message's id starts."""

import os

from flask_a2a import Agent, File, InputRequired

FILE_URL = os.environ.get("SCRIPTED_FILE_URL", "http://127.0.0.1/output.txt")
RESULTS = {
    "tck-complete-task": "Hello from TCK",
    "tck-artifact-text": "Generated text content",
    "tck-artifact-file-url": File(name="output.txt", url=FILE_URL),
    "tck-artifact-file": File("Generated file content", "output.txt"),
    "tck-artifact-data": {"key": "value", "count": 42},
}


class ScriptedAgent(Agent):
    def choose_skill(self, message):
        return "reply" if message.message_id.startswith("tck-message-response") else "react"


app = ScriptedAgent(__name__, "Scripted Agent", default_input_modes=["*/*"])


@app.skill(examples=["hello"])
def react(turn):
    """Completes, asks for input or works for a while."""
    starts_with = turn.message.message_id.startswith
    for prefix, result in RESULTS.items():
        if starts_with(prefix):
            return result
    if starts_with("tck-input-required"):
        raise InputRequired("What next?")
    turn.progress("Working")
    if starts_with("tck-"):
        return "Done"
    if starts_with("test-resubscribe-message-id"):
        turn.sleep(4)
        return "Done"
    turn.sleep(0.5)
    raise InputRequired("What next?")


@app.skill(task=False, extended=True)
def reply(turn):
    """Answers with a bare message. Only the extended card lists it."""
    return "Direct message response"
