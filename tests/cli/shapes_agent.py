"""Typed skills whose schemas have a `$ref`, and whose data is not one object."""

from collections.abc import Iterator
from enum import Enum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from flask_a2a import Agent

app = Agent(__name__, "Shapes")


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Box(BaseModel):
    model_config = ConfigDict(extra="forbid")
    kind: Literal["box"] = "box"
    size: Size
    label: dict[str, str] = {"discriminator": "not a keyword"}


class Bag(BaseModel):
    kind: Literal["bag"]


class Tree(BaseModel):
    name: str
    branches: list["Tree"] = []


Doubling = Bag
for level in range(18):
    Doubling = create_model(f"Level{level}", left=(Doubling, ...), right=(Doubling, ...))


@app.skill
def copy(
    box: Annotated[Box, Field(description="What to copy")],
    times: int,
    inside: Annotated[Box | Bag, Field(discriminator="kind")] | None = None,
) -> Iterator[Box]:
    yield from [box] * times


@app.skill
def count(sizes: list[Size]) -> Iterator[dict[Size, int]]:
    yield from ({size.value: 1} for size in sizes)


@app.skill
def prune(tree: Tree) -> Iterator[Tree]:
    yield from tree.branches


@app.skill
def names(tree: Tree) -> list[str]:
    return [branch.name for branch in tree.branches]


@app.skill
def double(first: Doubling, last: Bag) -> str:
    return "Doubled."
