"""A stored event that no longer reads must not spoil its task, or a list that holds the task."""

import json
from contextlib import suppress

from . import notices
from .model import ArtifactUpdate, Event, agent_message


def salvage(body: str, task_id: str, context_id: str) -> Event:
    """As much of the event as can be read, or else a notice in its place."""
    # A store may hold artifacts whose metadata is not an object.
    with suppress(ValueError, TypeError, KeyError):
        event = json.loads(body)
        event["artifact"]["metadata"] = {"value": event["artifact"]["metadata"]}
        return ArtifactUpdate.model_validate(event)
    return agent_message(notices.UNREADABLE, task_id, context_id)
