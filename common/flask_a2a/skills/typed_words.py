"""How a typed skill speaks of a field, on its card and in a question."""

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
}


def on_the_card(fields: Fields, name: str) -> str:
    """Such as "years (a whole number; by default 30)"."""
    kind, _ = _kind(fields, name)
    if default := _default(fields, name):
        return f"{name} ({kind}; by default {default})"
    return f"{name} ({kind})" if name in fields.required else f"{name} ({kind}; optional)"


def question(fields: Fields, name: str) -> str:
    about, label = fields.properties[name], name.replace("_", " ")
    if about.get("title", label).casefold() != label.casefold():  # pydantic makes one of the name.
        label = about["title"]
    description, (kind, example) = about.get("description", ""), _kind(fields, name)
    sentences = [] if description.endswith("?") else [f"What should I use for {label}?"]
    sentences.append(description)
    if example := next(iter(about.get("examples", [])), example):
        sentences.append(f"Answer with {kind}, such as {example}.")
    elif kind != "text":
        sentences.append(f"Answer with {kind}.")
    if name not in fields.required:
        default = _default(fields, name)
        sentences.append(f'Say "default" to {f"keep {default}" if default else "leave it out"}.')
    return " ".join(filter(None, sentences))


def _kind(fields: Fields, name: str) -> tuple[str, str]:
    shape = fields.shape_of(name)
    if shape.choices:
        return f"one of {', '.join(map(str, shape.choices))}", ""
    other = ("text" if shape.takes_text else "any value", "")
    return next((words for kind, words in KINDS.items() if kind in shape.kinds), other)


def _default(fields: Fields, name: str) -> str:
    default = fields.properties[name].get("default")
    if isinstance(default, bool):
        return "yes" if default else "no"
    return "" if default is None else str(default)
