"""Webhooks whose receivers hang, drip, or use a certificate of their own."""

import threading
import time
from pathlib import Path

import pytest

from support.certificates import self_signed
from support.deployments import deploy
from support.receiver import Receiver
from support.replies import sending
from support.servers import eventually
from support.wire import Caller

DELIVERY = "flask_a2a.ext.webhooks.delivery"
HOSTS = {"A2A_PUSH_HOSTS": "127.0.0.1,localhost"}


def with_webhook(url):
    return {"configuration": {"taskPushNotificationConfig": {"url": url}}}


def send(client, url):
    return client.post("/message:send", json=sending(**with_webhook(url))).json["task"]["id"]


@pytest.mark.external
def test_a_host_that_hangs_with_a_path_for_each_task_holds_up_no_other(lab_client, monkeypatch):
    # So that no post gives up during the test, however slow the machine.
    monkeypatch.setattr("flask_a2a.ext.webhooks.posting.POST_SECONDS", 200)
    monkeypatch.setattr(f"{DELIVERY}.HOLD_SECONDS", 205)
    client = lab_client(**HOSTS)
    with Receiver() as hanging, Receiver() as healthy:
        hanging.answer = hanging.hang
        for number in range(600):
            send(client, f"{hanging.url}/{number}")
        eventually(lambda: len(hanging.headers) >= 64)
        send(client, f"{healthy.url}/hook")
        eventually(lambda: "completed" in healthy.states())
        assert len(hanging.headers) == 64


@pytest.mark.external
def test_webhooks_that_wait_their_turn_outlast_their_hold_unless_deleted(lab_client, monkeypatch):
    monkeypatch.setattr(f"{DELIVERY}.MAX_DELIVERIES_TO_ONE_HOST", 1)
    monkeypatch.setattr(f"{DELIVERY}.HOLD_SECONDS", 2)
    client, other_process = lab_client(**HOSTS), lab_client(**HOSTS)
    other_process.get("/health")
    deleted = threading.Event()

    def answer(path):
        """The last webhook gets no further than its first post, should its turn come early."""
        if path == "/10":
            deleted.wait(30)
        time.sleep(0.2)
        return 204

    with Receiver() as slow:
        slow.answer = answer
        *_, last = (send(client, f"{slow.url}/{number}") for number in range(11))
        time.sleep(0.15)
        client.delete(f"/tasks/{last}/pushNotificationConfigs/default")
        deleted.set()
        for number in range(10):
            assert slow.wait_for("completed", f"/{number}") == ["submitted", "working", "completed"]
        assert "completed" not in slow.states("/10")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_receiver_that_drips_is_cut_off_and_tried_again(
    lab_client, monkeypatch, caplog, tmp_path, scheme
):
    monkeypatch.setattr("flask_a2a.ext.webhooks.posting.POST_SECONDS", 0.3)
    tls, certificate = self_signed(tmp_path)
    with Receiver(tls if scheme == "https" else None) as receiver:
        receiver.drips = True
        send(lab_client(**HOSTS, SSL_CERT_FILE=certificate), f"{receiver.url}/hook")
        eventually(lambda: "no answer in 0.3 seconds" in caplog.text and len(receiver.states()) > 1)
        receiver.drips = False
        assert receiver.wait_for("completed")[:2] == ["submitted", "submitted"]


@pytest.mark.external
@pytest.mark.parametrize("kind", ["sqlite", "sqlite-gevent"])
def test_a_post_has_ten_seconds_in_all(kind, tmp_path):
    tls, certificate = self_signed(tmp_path)
    with (
        Receiver() as plain,
        Receiver(tls) as secure,
        deploy(kind, tmp_path, servers=1, SSL_CERT_FILE=certificate, **HOSTS) as lab,
    ):
        began = time.monotonic()
        for receiver in (plain, secure):
            receiver.drips = True
            Caller(lab.urls[0]).send("hi", **with_webhook(receiver.url))
        eventually(lambda: lab.log.count("no answer in 10 seconds") == 2, seconds=13)
        assert time.monotonic() - began >= 10
        assert "Traceback" not in lab.log


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"])
def test_an_authority_that_the_environment_names_is_trusted(lab_client, tmp_path, variable):
    tls, certificate = self_signed(tmp_path)
    with Receiver(tls) as receiver:
        send(lab_client(**HOSTS, **{variable: certificate}), f"{receiver.url}/hook")
        eventually(lambda: "completed" in receiver.states())


@pytest.mark.parametrize(
    ("bundle", "host", "causes"),
    [
        ("", "127.0.0.1", ["not trusted (self"]),
        ("missing.pem", "127.0.0.1", ["not trusted (self", "read from REQUESTS_CA_BUNDLE"]),
        ("certificate.pem", "localhost", ["not trusted (Hostname mismatch"]),
    ],
)
def test_nothing_is_sent_past_a_bad_certificate(lab_client, tmp_path, caplog, bundle, host, causes):
    with Receiver(self_signed(tmp_path)[0]) as receiver:
        client = lab_client(**HOSTS, REQUESTS_CA_BUNDLE=bundle)
        send(client, receiver.url.replace("127.0.0.1", host))
        eventually(lambda: all(cause in caplog.text for cause in causes))
        assert not receiver.headers


@pytest.mark.external
def test_three_thousand_pending_webhooks_cost_little(tmp_path):
    def cpu_seconds():
        stats = [process.read_text().rpartition(")")[2].split() for process in workers]
        return sum(int(fields[11]) + int(fields[12]) for fields in stats) / 100

    with Receiver() as hanging, deploy("sqlite", tmp_path, servers=1, **HOSTS) as lab:
        hanging.answer, pid = hanging.hang, lab.servers[0].process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        workers = [Path(f"/proc/{child}/stat") for child in children]
        at_the_start = cpu_seconds()
        for number in range(3000):
            Caller(lab.urls[0]).send("hi", **with_webhook(f"{hanging.url}/{number}"))
        once_sent = cpu_seconds()
        time.sleep(15)
        for_sending, for_waiting = once_sent - at_the_start, cpu_seconds() - once_sent
        print(f"CPU: {for_sending:.1f} s for the sends, {for_waiting:.1f} s for the wait")
        # The sends are the yardstick, because a share of a core depends on the machine.
        assert for_waiting < for_sending / 6
