"""How a typed skill speaks of a field, on its card and in a question."""

from ..core.wire import write_json
from .typed_fields import Fields

KINDS = {  # What each is called, and an example.
    "number": ("a number", "12.5"),
    "integer": ("a whole number", "3"),
    "boolean": ("yes or no", ""),
    "array": ("a list in JSON", ""),
    "object": ("an object in JSON", ""),
    "date": ("a date", "2026-01-31"),
    "date-time": ("a date and time", "2026-01-31T09:00:00Z"),
    "time": ("a time", "19:30"),
    "duration": ("a duration", "01:30:00"),
    "string": ("text", ""),
}


def on_the_card(fields: Fields, name: str) -> str:
    """Such as "years (a whole number; by default 30)"."""
    kind, _ = _kind(fields, name)
    if default := _written(fields.properties[name].get("default")):
        return f"{name} ({kind}; by default {default})"
    return f"{name} ({kind})" if name in fields.required else f"{name} ({kind}; optional)"


def question(fields: Fields, name: str) -> str:
    about, label = fields.properties[name], name.replace("_", " ")
    if about.get("title", label).casefold() != label.casefold():  # pydantic makes one of the name.
        label = about["title"]
    description, (kind, example) = about.get("description", ""), _kind(fields, name)
    sentences = [] if description.endswith("?") else [f"What should I use for {label}?"]
    sentences.append(description)
    if example := _written(next(iter(about.get("examples", [])), example)):
        sentences.append(f"Answer with {kind}, such as {example}.")
    elif kind != "text":
        sentences.append(f"Answer with {kind}.")
    if name not in fields.required:
        default = _written(about.get("default"))
        sentences.append(f'Say "default" to {f"keep {default}" if default else "leave it out"}.')
    return " ".join(filter(None, sentences))


def _kind(fields: Fields, name: str) -> tuple[str, str]:
    if choices := fields.choices(name):
        return f"one of {', '.join(map(str, choices))}", ""
    return next((KINDS[kind] for kind in KINDS if kind in fields.kinds(name)), ("any value", ""))


def _written(value: object) -> str:
    """As a caller could type it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else "" if value is None else write_json(value).decode()
