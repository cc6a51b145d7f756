"""Passes a cancel on to the task that an `ask` has started.

That may fall to another process than the one that asked, and credentials are never stored. So it
tries those that this process has used for that origin, newest first, and then none.
"""

import logging
import threading
from collections import deque
from collections.abc import Iterator
from weakref import WeakValueDictionary

from ..core.errors import Fault
from ..core.wire import Json
from ..web import methods
from .channel import Channel
from .credentials import Credentials, origin
from .deadline import Deadline
from .errors import CallError, RemoteError, Unauthorized
from .http import Http
from .interface import DIALECTS, Interface

CANCEL_TIMEOUT = 5
MAX_REMEMBERED = 100

log = logging.getLogger(__package__)

_live_channels: WeakValueDictionary[str, Channel] = WeakValueDictionary()
_used: deque[Credentials] = deque(maxlen=MAX_REMEMBERED)  # The newest is the last.
_changing_used = threading.Lock()


def remember_credentials(credentials: Credentials) -> None:
    if credentials.are_secret:
        with _changing_used:
            if credentials in _used:
                _used.remove(credentials)
            _used.append(credentials)


def address_of(channel: Channel) -> Json:
    """For the journal. An agent under test has no interface that another process could call."""
    way = channel.interfaces[0]
    address = [way.url, way.dialect.version, way.binding, way.tenant]
    _live_channels[channel.id] = channel
    return {"agent": channel.id, "interface": address if type(channel.http) is Http else None}


def cancel(channel: Channel, task_id: str | None) -> CallError | None:
    """Returns the error, if the task may still be unfinished."""
    try:
        if task_id:
            channel.call_about_task(methods.CANCEL, task_id, Deadline(CANCEL_TIMEOUT))
    except CallError as error:
        return None if _has_code(error, Fault.TASK_NOT_CANCELABLE) else error
    return None


def cancel_waiting(asks: list[Json]) -> None:
    """`asks` are entries of the journal."""
    for ask in asks:
        error = None
        for channel in _channels_to(ask):
            error = cancel(channel, ask["waiting"])
            # Another user's credentials are refused, or are shown no such task.
            if not isinstance(error, Unauthorized) and not _has_code(error, Fault.TASK_NOT_FOUND):
                break
        if error:
            log.warning("A cancel could not be passed on to %r: %s", ask["name"], error)


def _channels_to(ask: Json) -> Iterator[Channel]:
    if channel := _live_channels.get(ask["agent"]):
        yield channel
    elif ask["interface"]:
        url, version, binding, tenant = ask["interface"]
        interface = Interface(url, DIALECTS[version], binding, tenant)
        used = [each for each in reversed(_used.copy()) if each.origin == origin(url)]
        for credentials in [*used, Credentials(url)]:
            yield Channel({"name": ask["name"]}, [interface], Http(credentials))


def _has_code(error: CallError | None, fault: Fault) -> bool:
    return isinstance(error, RemoteError) and error.code == fault.code
