"""What differs by operating system: once for Windows, and then once for the others.

Windows has no fork, and so no gunicorn. cli/serve.py therefore picks waitress there.
"""

import io
import mimetypes
import os
import re
import shlex
import signal
import sys
from collections.abc import Callable, Sequence
from functools import cache
from socketserver import TCPServer

IS_WINDOWS = sys.platform == "win32"


def use_utf8_output() -> None:
    """Has `print` write UTF-8. On Windows a pipe gets an older encoding, which lacks most text."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)

    _KERNEL = ctypes.WinDLL("kernel32", use_last_error=True)
    _FAIL_IMMEDIATELY, _EXCLUSIVE = 1, 2  # Flags of LockFileEx.

    class _Overlapped(ctypes.Structure):
        """Where in a file a lock is."""

        _fields_ = (
            ("internal", wintypes.LPVOID * 2),
            ("offset", wintypes.DWORD),
            ("offset_high", wintypes.DWORD),
            ("event", wintypes.HANDLE),
        )

    def _on_byte(function: Callable[..., int], descriptor: int, byte: int, *flags: int) -> bool:
        # Nobody may read a locked byte, so ours lie 4 GiB further on, past the end of the file.
        place = _Overlapped(offset=byte, offset_high=1)
        handle = wintypes.HANDLE(msvcrt.get_osfhandle(descriptor))
        return bool(function(handle, *flags, 0, 1, 0, ctypes.byref(place)))

    def try_to_lock_alone(descriptor: int, byte: int) -> bool:
        return _on_byte(_KERNEL.LockFileEx, descriptor, byte, _EXCLUSIVE | _FAIL_IMMEDIATELY)

    def lock_with_others(descriptor: int, byte: int) -> None:
        if not _on_byte(_KERNEL.LockFileEx, descriptor, byte, 0):
            raise ctypes.WinError(ctypes.get_last_error())

    def unlock(descriptor: int, byte: int) -> None:
        _on_byte(_KERNEL.UnlockFileEx, descriptor, byte)

    def read_from_start(descriptor: int, size: int) -> bytes:
        os.lseek(descriptor, 0, os.SEEK_SET)
        return os.read(descriptor, size)

    def after_fork(job: Callable[[], object]) -> None:
        """There is no fork."""

    def refuse_a_taken_port(server_class: type[TCPServer]) -> None:
        """Left alone, a second server would start on it, and the first would go on answering."""
        server_class.allow_reuse_address = False

    def is_device(file_name: str) -> bool:
        """Such as NUL or con.txt. What is written there is lost, or goes to the terminal."""
        return bool(re.match(r"(?i)(con|prn|aux|nul|(com|lpt)[0-9¹²³])(\.|$)", file_name))

    _pythons_own_types = cache(mimetypes.MimeTypes)

    def media_type_of(path: str) -> str | None:
        """The registry is asked last, since Excel has it call every CSV file a spreadsheet."""
        return _pythons_own_types().guess_type(path)[0] or mimetypes.guess_type(path)[0]

    def shell_command(words: Sequence[str]) -> str:
        """For PowerShell. Plain words are quoted in the way that cmd and Git Bash read too."""

        def quote(word: str) -> str:
            if re.fullmatch(r"(--)?\w[\w./:=-]*", word):
                return word
            if re.fullmatch(r"[\w./:=,?*+() -]+", word):
                return f'"{word}"'
            return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"

        return " ".join(map(quote, words))

else:
    import fcntl

    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def try_to_lock_alone(descriptor: int, byte: int) -> bool:
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
        except (BlockingIOError, PermissionError):  # Systems differ in how they say "held".
            return False
        return True

    def lock_with_others(descriptor: int, byte: int) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_SH, 1, byte)

    def unlock(descriptor: int, byte: int) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, byte)

    def read_from_start(descriptor: int, size: int) -> bytes:
        return os.pread(descriptor, size, 0)  # Forked processes would share a position.

    def after_fork(job: Callable[[], object]) -> None:
        os.register_at_fork(after_in_child=job)

    def refuse_a_taken_port(server_class: type[TCPServer]) -> None:
        """The system does so itself."""

    def is_device(file_name: str) -> bool:
        return False

    def media_type_of(path: str) -> str | None:
        return mimetypes.guess_type(path)[0]

    def shell_command(words: Sequence[str]) -> str:
        return shlex.join(words)
