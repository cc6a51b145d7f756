"""A broker over TLS must show a trusted certificate for its host before it is told the password."""

import socket
import threading
from contextlib import suppress

import pytest
import requests

from support.certificates import self_signed
from support.deployments import Worker
from support.servers import LAB, eventually, program
from support.services import PASSWORD, Redis
from support.wire import Caller, state

pytestmark = pytest.mark.external

UNTRUSTED, WRONG_HOST = "self-signed certificate", "Hostname mismatch"
# The certificate is for 127.0.0.1, so localhost is the same server by a name that it does not have.
# Each case is a host, the URL's query, SSL_CERT_FILE, and for a refusal its reason.
TRUSTED = [("127.0.0.1", "?ssl_ca_certs={}", ""), ("127.0.0.1", "", "{}")]
REFUSED = [
    ("127.0.0.1", "", "", UNTRUSTED),
    ("127.0.0.1", "?ssl_ciphers=HIGH", "", UNTRUSTED),
    ("localhost", "", "{}", WRONG_HOST),
    ("localhost", "?ssl_ca_certs={}", "", WRONG_HOST),
]


class RedisOverTLS(Redis):
    scheme = "rediss"

    def __init__(self):
        super().__init__()
        _, self.certificate = self_signed(self.folder)
        for file in self.folder.glob("*.pem"):
            file.chmod(0o644)

    def command(self):
        flags = f"""--bind 127.0.0.1 --port 0 --tls-port {self.port} --tls-auth-clients no
            --tls-cert-file certificate.pem --tls-key-file key.pem --requirepass {PASSWORD}"""
        return [program("redis-server"), *flags.split(), "--save", ""]


class AmqpListener:
    """Notes what each client says first once TLS is set up, and hangs up."""

    scheme = "amqps"

    def __init__(self, folder):
        self.context, self.certificate = self_signed(folder)
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.port, self.heard = self.socket.getsockname()[1], []
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        while self.socket.fileno() >= 0:
            with (
                suppress(OSError),
                self.context.wrap_socket(self.socket.accept()[0], server_side=True) as client,
            ):
                self.heard.append(client.recv(4))

    def close(self):
        self.socket.shutdown(socket.SHUT_RDWR)  # close() alone would not wake accept().
        self.socket.close()


@pytest.fixture
def redis():
    with RedisOverTLS() as redis:
        yield redis


@pytest.fixture
def amqp(tmp_path):
    listener = AmqpListener(tmp_path)
    yield listener
    listener.close()


def environment(broker, host, query, cert_file):
    url = f"{broker.scheme}://:{PASSWORD}@{host}:{broker.port}/0{query}"
    settings = {"A2A_BROKER_URL": url, "SSL_CERT_FILE": cert_file}
    return {name: value.format(broker.certificate) for name, value in settings.items() if value}


def health(server):
    return requests.get(f"{server.url}/health", timeout=10)


@pytest.mark.parametrize("kind", ["redis", "amqp"])
@pytest.mark.parametrize(("host", "query", "cert_file", "reason"), REFUSED)
def test_serve_and_worker_refuse_a_bad_certificate_and_say_why(
    request, serve, tmp_path, kind, host, query, cert_file, reason
):
    settings = environment(request.getfixturevalue(kind), host, query, cert_file)
    server = serve(LAB, **settings)
    assert "The broker is unavailable" in health(server).text and reason in server.log
    with Worker(tmp_path, LAB, **settings) as worker:
        worker.wait_until(lambda: reason in worker.log, seconds=20)
        assert PASSWORD not in server.log + worker.log


@pytest.mark.parametrize(
    ("host", "query", "cert_file"), [*TRUSTED, ("localhost", "?ssl_cert_reqs=none", "")]
)
def test_a_task_goes_through_a_redis_that_is_trusted_or_exempted(
    redis, serve, tmp_path, host, query, cert_file
):
    settings = environment(redis, host, query, cert_file)
    server = serve(LAB, **settings)
    with Worker(tmp_path, LAB, **settings) as worker:
        eventually(lambda: health(server).ok)
        assert state(Caller(server.url).send("Hi")) == "completed"
        assert "insecure" not in server.log + worker.log


@pytest.mark.parametrize(("host", "query", "cert_file"), TRUSTED)
def test_serve_and_worker_speak_to_an_amqp_broker_that_is_trusted(
    amqp, serve, tmp_path, host, query, cert_file
):
    settings = environment(amqp, host, query, cert_file)
    server = serve(LAB, **settings)
    assert b"AMQP" in amqp.heard  # Starting the server has asked for its health.
    server.stop()
    amqp.heard.clear()
    with Worker(tmp_path, LAB, **settings) as worker:
        worker.wait_until(lambda: b"AMQP" in amqp.heard, seconds=20)
