"""Each agent's file works away from the repository."""

import ast
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from flask_a2a import discover
from flask_a2a.cli.new import new
from support.servers import ROOT

FILES = {path.stem.removesuffix("_agent"): path for path in ROOT.glob("agents/*_agent.py")}


def check_examples(url):
    """Sends each example to its own skill. A countdown only has to start counting."""
    agent = discover(url)
    examples = [(skill.id, example) for skill in agent.skills for example in skill.examples]
    assert examples
    for skill, example in examples:
        if skill == "countdown":
            counting = next(each for each in agent.stream(example) if each.message)
            assert counting.message == f"{example.split()[-1]}…"
            continue
        task = agent.send(example, skill=skill)
        if skill in ("chat", "orchestrate"):  # tests/llm runs these two on a model.
            assert "Set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL" in task.message
            continue
        if task.state == "input-required":
            answers = {"book": "2 nights", "total": "Sales", "refund": "yes"}
            task = agent.send(answers[skill], task=task)
        assert task.raise_for_state().text


@pytest.mark.parametrize("name", sorted(FILES))
@pytest.mark.external
def test_a_copy_alone_in_a_folder_serves_and_answers_its_examples(name, tmp_path, serve, site):
    copy = shutil.copy(FILES[name], tmp_path)
    check_examples(serve(copy, COORDINATOR_AGENTS=f"{site.url}/math {site.url}/summarizer").url)


@pytest.mark.external
def test_an_agent_from_each_template_serves_and_answers_its_examples(serve):
    for name in FILES:
        assert CliRunner().invoke(new, [f"my{name}", "--from", name]).exit_code == 0
    server = serve(*Path().glob("my*_agent.py"))
    for name in FILES:
        check_examples(f"{server.url}/my{name}")


@pytest.mark.parametrize("name", sorted(FILES))
def test_an_agent_imports_only_the_packages_public_names(name):
    nodes = list(ast.walk(ast.parse(FILES[name].read_text("utf-8"))))
    modules = {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    others = {each for each in modules if each.split(".")[0] not in sys.stdlib_module_names}
    assert others <= {"flask_a2a", "flask_a2a.llm", "pydantic"}
