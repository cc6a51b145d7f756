"""What holds for the samples as a whole."""

import ast
from pathlib import Path

import pytest

import flask_a2a
from flask_a2a.samples import _expense_rules, _list_doubts, arithmetic
from flask_a2a.samples._rules import Doubt, Rule

PACKAGE = Path(flask_a2a.__file__).parent


def rules_in(values):
    for value in values:
        if isinstance(value, Rule):
            yield value
        elif isinstance(value, Doubt):
            yield from value.rules
        elif isinstance(value, list | dict):
            yield from (rule for each in value for rule in rules_in([each]))


MODULES = [_list_doubts, _expense_rules, arithmetic]
RULES = dict.fromkeys(rule for module in MODULES for rule in rules_in(vars(module).values()))


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_each_rule_finds_its_own_example(rule):
    assert rule.search(rule.example)


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name in [getattr(node, "module", None) or "", *(each.name for each in node.names)]:
                yield from name.split(".")


def test_nothing_else_in_the_package_imports_the_samples():
    others = set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("samples/*.py"))
    assert others
    assert [path.name for path in others if "samples" in imported_names(path)] == []
