"""Shows what an agent said: its answer on standard output, and all else on standard error."""

import json
import mimetypes
import re
import sys
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

import click

from ..client import Update
from ..client.results import RemoteTask
from ..core.model import INTERRUPTED, TERMINAL, TURN_OVER, State
from ..skills.file import File
from ..system import is_device, shell_command

# Controls, bidirectional overrides, and halves of surrogate pairs. Tabs and line ends stay.
UNSAFE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]|\r(?!\n)",
)
WAITS_FOR_INPUT = 6


def printable(text: str) -> str:
    """Spells out what could steer a terminal. JSON text stays JSON, with the same value."""
    return UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(text: str, end: str = "\n") -> None:
    # As bytes, so that Windows leaves the answer's line ends as they are.
    click.echo((printable(text) + end).encode(), nl=False)


def say_json(value: Any, indent: int | None = 2) -> None:
    say(json.dumps(value, indent=indent, ensure_ascii=False))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


class Display:
    """Shows a task: its updates as they come, any questions, and then its outcome."""

    def __init__(
        self, url: str, as_json: bool, live: bool = False, verify: str | None = None
    ) -> None:
        self.task_id: str | None = None
        self._url = url
        self._verify = verify
        self._as_json = as_json
        self._live = live and not as_json
        self._streamed: list[str] = []
        self._mid_line = False
        self._shown = ""  # What the agent had written at its last question.

    def watch(self, updates: Iterable[Update]) -> RemoteTask:
        progress = ""
        try:
            for update in updates:
                self.task_id = update.task_id
                if update.state not in TURN_OVER and update.message not in ("", progress):
                    progress = update.message
                    self._show_progress(progress)
                # An answer's stream opens with the task as it stood at the question.
                text = update.text if self._streamed else update.text.removeprefix(self._shown)
                if self._live and text and update.state not in INTERRUPTED:
                    say(text, end="")
                    self._streamed.append(text)
                    self._mid_line = not text.endswith("\n")
        finally:
            if self._mid_line:
                say("")
                self._mid_line = False
        return update.task

    def _show_progress(self, words: str) -> None:
        # On a screen, progress would land in the middle of the text that is streaming.
        if sys.stderr.isatty() and not (self._mid_line and sys.stdout.isatty()):
            click.secho(printable(words), err=True, dim=True)

    def finish(self, task: RemoteTask) -> int:
        """Shows the outcome, and returns the exit code."""
        if self._as_json:
            say_json(task.to_wire())
        elif task.state is State.COMPLETED:
            self._show_answer(task)
        if task.state in INTERRUPTED:
            command = ["flask-a2a", "send", self._url, "ANSWER", "--task-id", str(task.id)]
            command += ["--verify", self._verify] if self._verify else []
            self.show_question(task)
            note(f"To answer: {shell_command(command)}")
            return WAITS_FOR_INPUT
        if task.state in TERMINAL:
            task.raise_for_state()
        else:
            note(f"The task is {task.state}. {task.message}".strip())
        return 0

    def show_question(self, task: RemoteTask) -> None:
        """It follows what the agent wrote since its last one, such as the choices to pick from."""
        words = question(task)
        if task.text != words and not self._as_json:
            since = task.text.removeprefix(self._shown).strip("\n")
            if new := since.removeprefix("".join(self._streamed).strip("\n")).strip("\n"):
                say(new)
            self._shown = task.text
        self._streamed.clear()
        note(words)

    def _show_answer(self, task: RemoteTask) -> None:
        if task.text and not self._streamed:
            say(task.text, end="" if task.text.endswith("\n") else "\n")
        elif not task.text and task.data is not None:
            say_json(task.data)
        if task.message and _on_one_line(task.message) not in _on_one_line(task.text):
            note(task.message)
        for file in task.files:
            note(f"A file, not fetched: {file.url}" if file.url else f"Saved {save(file)}")


def _on_one_line(text: str) -> str:
    return text.replace("\n", "")


def question(task: RemoteTask) -> str:
    """Its words. Its data, such as a form's schema, is shown only for want of any."""
    if words := task.message or task.text:
        return words
    data = "" if task.data is None else json.dumps(task.data, ensure_ascii=False)
    return f"The task is {task.state}. {data}".strip()


def save(file: File) -> Path:
    """Writes a new file in the working folder, whatever name the agent gave it."""
    last = re.split(r"[/\\]", file.name or "")[-1]
    name = re.sub(r"[^\w.-]+", "_", last).lstrip(".-")[-60:].lstrip(".-")
    name = f"_{name}" if is_device(name) else name
    wanted = Path(name or f"file{mimetypes.guess_extension(file.media_type) or ''}")
    for number in count(1):
        path = wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted
        try:
            with path.open("xb") as output:
                output.write(file.content or b"")
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise click.FileError(str(path), error.strerror) from None
    return path
