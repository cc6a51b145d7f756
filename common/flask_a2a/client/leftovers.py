"""Cancels other agents' tasks that are still unfinished, when no skill of ours is running.

That may happen in another process, so it needs the credentials again. They are never stored. A
fingerprint is, by which they are found among those that this process has used, or its environment.
"""

import hashlib
import logging
import os
from collections import deque
from weakref import WeakValueDictionary

from ..core.errors import A2AError, Fault
from ..core.wire import Json, new_id
from .calls import Calls
from .errors import RemoteError, without_secrets
from .http import Http
from .interface import DIALECTS, Interface

log = logging.getLogger(__package__)

_live_agents: WeakValueDictionary[str, Calls] = WeakValueDictionary()
_recent_header_values: deque[str] = deque(maxlen=1000)


def remember_credentials(headers: Json) -> None:
    _recent_header_values.extend(set(headers.values()) - set(_recent_header_values.copy()))


def address_of(agent: Calls) -> Json:
    """The interface that answered. An agent under test has none that another process could call."""
    way, headers = agent._interfaces[0], agent._http.headers
    address = [way.url, way.dialect.version, way.binding, way.tenant]
    _live_agents[token := new_id()] = agent
    return {
        "agent": token,
        "interface": address if type(agent._http) is Http else None,
        "headers": {name: _fingerprint(value) for name, value in headers.items()},
    }


def cancel_waiting(records: list[Json]) -> None:
    for record in records:
        try:
            if agent := _live_agents.get(record["agent"]) or _reconnect(record):
                agent.cancel(record["waiting"], timeout=10)
        except A2AError as error:
            if isinstance(error, RemoteError) and error.code == Fault.TASK_NOT_CANCELABLE.code:
                continue  # It has ended by itself.
            cause = without_secrets(str(error))
            log.warning("A cancel could not be passed on to %r: %s", record["name"], cause)


def _reconnect(record: Json) -> Calls | None:
    if not record["interface"]:
        return None
    url, version, binding, tenant = record["interface"]
    interface = Interface(url, DIALECTS[version], binding, tenant)
    http = Http(url, _headers(record["headers"]), on_request=None)
    return Calls(url, {"name": record["name"]}, [interface], http)


def _headers(fingerprints: Json) -> dict[str, str]:
    in_environment = [value.strip() for value in os.environ.values()]
    values = [*_recent_header_values.copy(), *in_environment]
    values += [f"Bearer {value}" for value in in_environment]
    known = {_fingerprint(value): value for value in values}
    return {name: known[each] for name, each in fingerprints.items() if each in known}


def _fingerprint(value: str) -> str:
    return hashlib.sha256(value.encode(errors="replace")).hexdigest()
