"""Summarizes text, text files and images.

It shows an answer that streams from a model. With no model set, it picks the key sentences.
Run it with: python summarizer_agent.py
For a model, set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL.
"""

from collections.abc import Iterator

from flask_a2a import Agent, Turn
from flask_a2a.llm import Model
from flask_a2a.samples.summaries import for_summaries, key_sentences

app = Agent(__name__, "Summarizer Agent")
model = Model()
model = for_summaries(model)  # Takes a long text in pieces. Delete this line for any other job.
PROMPT = (
    "Summarize what the user sends, briefly and in its own language. Answer with the summary alone."
)


@app.skill(
    input_modes=["text/plain", "text/*", "image/*"],
    examples=[
        "Honey bees tell each other where to find food by dancing. A bee that has found flowers "
        "returns to the hive and runs in a figure of eight. The angle of the dance gives the "
        "direction of the food, and its length gives the distance. Other bees follow the dance in "
        "the dark, and then fly straight to the flowers. Karl von Frisch won a Nobel Prize for "
        "decoding it."
    ],
)
def summarize(turn: Turn) -> Iterator[str]:
    """Summarizes what it is sent. A follow-up such as "shorter" refines the last summary."""
    if not model.configured:
        return key_sentences(turn)
    return model.stream(turn, PROMPT, turn.text, files=turn.files, history=turn.history)


if __name__ == "__main__":
    app.run(port=5001)
