"""What a caller is told is on the disk, as a trace of the server's system calls shows."""

import re

import pytest

from support.servers import COMMAND, LAB, Server, eventually, program
from support.wire import Caller


@pytest.mark.external
@pytest.mark.parametrize("waits", [True, False])
def test_sqlites_log_is_synced_before_a_sends_reply(tmp_path, waits):
    trace, calls = tmp_path / "trace", "trace=pwrite64,fsync,fdatasync,sendto"
    strace = [program("strace"), "-f", "-y", "-s", "5000", "-e", calls, "-o", trace]
    with Server(tmp_path, LAB, command=[*strace, *COMMAND]) as server:
        caller = Caller(server.url)
        task_id = caller.send("hi")["id"] if waits else caller.start("never", skill="gated")
        eventually(lambda: re.search(f"sendto.*{task_id}", trace.read_text()))

    before_reply = re.split(f"sendto.*{task_id}", trace.read_text())[0]
    state = "TASK_STATE_COMPLETED" if waits else "TASK_STATE_SUBMITTED"
    written = re.search(f"pwrite64.*db-wal>.*{task_id}.*{state}", before_reply)
    assert re.search(r"f(data)?sync\(\d+<.*a2a-tasks.db-wal>", before_reply[written.end() :])
