"""Builds and reads the parts of A2A 1.0 messages."""

import base64

MARKDOWN = {"mediaType": "text/markdown"}  # In the metadata of all that a model writes.


def file_part(content, name, **more):
    content = content.encode() if isinstance(content, str) else content
    return {"raw": base64.b64encode(content).decode(), "filename": name, **more}


def data(task):
    [artifact] = task["artifacts"]
    [value] = [part["data"] for part in artifact["parts"] if "data" in part]
    return value


def metadata(task):
    [artifact] = task["artifacts"]
    return artifact["metadata"]
