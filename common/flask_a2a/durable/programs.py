"""Keeps two programs from sharing an agent's name, and so its tasks, in the default SQLite file.

A process holds a shared lock on one byte of a file beside the store, and the agent's name picks the
byte. Whoever finds it free notes in that file which program it is. The system lets go of the lock
when the process ends, however it ends, so nothing stale can keep an agent from starting.
"""

import os
import sys
import weakref
import zlib

from flask import Flask

from .. import system
from ..settings import SettingError, Settings


def file_of(app: Flask) -> str:
    """Links are not followed, since a deploy may point one at the program's next version."""
    module = sys.modules.get(app.import_name)
    return os.path.normcase(os.path.abspath(getattr(module, "__file__", None) or app.root_path))


class LockFile:
    """Each line has a byte's number, and then the program that last found it free."""

    def __init__(self, path: str) -> None:
        try:
            self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        except OSError as error:
            raise SettingError(f"A2A_DATABASE_URL: cannot open {path}: {error}.") from None
        weakref.finalize(self, os.close, self.descriptor)

    def share(self, byte: int, program: str) -> str:
        """Joins those who hold the byte, and gives their program."""
        if system.try_to_lock_alone(self.descriptor, byte):
            if self._program_at(byte) != program:
                os.write(self.descriptor, f"\n{byte} {program}".encode())
            self.leave(byte)  # Windows cannot turn one kind of lock into the other.
        system.lock_with_others(self.descriptor, byte)
        return self._program_at(byte)

    def leave(self, byte: int) -> None:
        system.unlock(self.descriptor, byte)

    def _program_at(self, byte: int) -> str:
        text = system.read_from_start(self.descriptor, os.fstat(self.descriptor).st_size)
        return text.decode(errors="replace").rpartition(f"\n{byte} ")[2].partition("\n")[0]


# A process opens each once, since to close any copy would drop the locks of all its agents.
LOCK_FILES: weakref.WeakValueDictionary[str, LockFile] = weakref.WeakValueDictionary()


class NameLock:
    def __init__(self, settings: Settings, agent: str, program: str) -> None:
        self._settings, self._agent, self._program = settings, agent, ascii(program)
        self._byte = zlib.crc32(agent.encode())
        self._file: LockFile | None = None

    def acquire(self) -> None:
        """A store that was named is shared on purpose, as by two versions during a deploy."""
        if self._file or "database_url" in self._settings.model_fields_set:
            return
        path = f"{self._settings.store_address}-lock"
        self._file = LOCK_FILES[path] = LOCK_FILES.get(path) or LockFile(path)
        if (holder := self._file.share(self._byte, self._program)) != self._program:
            self.release()
            raise SettingError(
                f"Two agents are named {self._agent!r}, so they would share their tasks in "
                f"{self._settings.store_address}. The other is running from {holder}. "
                "Stop it, or change the name. To share them, set A2A_DATABASE_URL."
            )

    def release(self) -> None:
        if self._file:
            self._file.leave(self._byte)
        self._file = None
