"""flask-a2a card: what an agent says about itself."""

import click

from ..client.card import claimed, has_capability
from ..compat.older import fields
from .calling import Invocation, calling
from .output import say, say_json


@click.command()
@calling
def card(call: Invocation) -> int:
    """Show the card of the agent at URL. With -o json, the whole of it."""
    agent = call.discover()
    if call.as_json:
        say_json(agent.card)
        return 0
    say(f"{agent.name} {agent.card.get('version') or ''}".strip())
    say(f"{agent.card.get('description') or ''}\n")
    for interface in claimed(agent.card, agent.url):
        say(str(interface))
    for label, name in ("Streaming", "streaming"), ("Webhooks", "pushNotifications"):
        say(f"{label}: {'yes' if has_capability(agent.card, name) else 'no'}")
    if isinstance(schemes := fields(agent.card).get("securitySchemes"), dict) and schemes:
        say(f"Credentials: {', '.join(schemes)}")
    for skill in agent.skills:
        say(f"\nSkill {skill.id}: {skill.description}")
        for example in skill.examples:
            say(f"  Example: {example}")
    return 0
