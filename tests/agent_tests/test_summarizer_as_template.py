from agent_tests.model_server import ModelServer, says
from agent_tests.translator import PROMPT, write_translator
from support.wire import text


def test_a_new_prompt_and_fewer_lines_make_a_translator_of_under_20_lines(tmp_path, load):
    path = write_translator(tmp_path)
    assert len(path.read_text().splitlines()) < 20 and "samples" not in path.read_text()
    with ModelServer() as model:
        model.answer = lambda _: says("Bon", "jour.")
        translator = load(path, OPENAI_BASE_URL=model.url)
        assert text(translator.send("Good morning.")) == "Bonjour."
    assert model.requests[0]["messages"] == [
        {"role": "system", "content": PROMPT},
        {"role": "user", "content": "Good morning."},
    ]
