"""Throwaway PostgreSQL, PgBouncer, Redis and nginx on loopback, from the installed programs."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg

from support.pages import example
from support.servers import eventually, free_port, program, skip_on_windows

# Every URL here holds it, so any test can check that no log does.
PASSWORD = "s3cret-of-a-service"


class Service:
    """A server that keeps its port and its files when it is stopped and started again."""

    stop_signal = "SIGTERM"

    def __init__(self, port=None):
        skip_on_windows("such server")
        import pwd

        self.port = port or free_port()
        self.process = None
        # Not under pytest's folder, which only its owner can enter.
        self.folder = Path(tempfile.mkdtemp(prefix="flask-a2a-"))
        self.options = {"cwd": self.folder, "stderr": subprocess.STDOUT}
        if os.getuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def command(self):
        raise NotImplementedError

    def is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def start(self):
        log = self.folder / "log"
        with log.open("a") as output:
            self.process = subprocess.Popen(self.command(), stdout=output, **self.options)
        eventually(lambda: self.process.poll() is not None or self.is_ready(), 60)
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        if self.process:
            self.process.send_signal(signal.Signals[self.stop_signal])
            self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


class PostgreSQL(Service):
    # An immediate shutdown, so each start after the first is a recovery from a crash.
    stop_signal = "SIGQUIT"

    def __init__(self, port=None, fsync="off"):
        super().__init__(port)
        self.fsync = fsync

    @property
    def url(self):
        return f"postgresql://agent:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def command(self):
        debian = [str(folder) for folder in Path("/usr/lib/postgresql").glob("*/bin")]
        initdb = program("initdb", os.pathsep.join([*debian, os.environ["PATH"]]))
        if not (self.folder / "data").exists():
            (self.folder / "password").write_text(PASSWORD)
            (self.folder / "password").chmod(0o644)
            flags = "-D data -U agent --pwfile=password -A password -E UTF8 --no-locale --no-sync"
            subprocess.run(
                [initdb, *flags.split()], check=True, stdout=subprocess.PIPE, **self.options
            )
        flags = f"-D data -h 127.0.0.1 -p {self.port} -c fsync={self.fsync}"
        return [Path(initdb).with_name("postgres"), *flags.split(), "-k", ""]

    def is_ready(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True


class PgBouncer(Service):
    """In transaction mode, with so few server connections that its clients must share them."""

    def __init__(self, postgresql):
        super().__init__()
        self.postgresql = postgresql

    @property
    def url(self):
        return self.postgresql.url.replace(f":{self.postgresql.port}/", f":{self.port}/")

    def command(self):
        files = {
            "users.txt": f'"agent" "{PASSWORD}"',
            "pgbouncer.ini": f"""[databases]
                postgres = host=127.0.0.1 port={self.postgresql.port}
                [pgbouncer]
                listen_addr = 127.0.0.1
                listen_port = {self.port}
                unix_socket_dir =
                auth_type = scram-sha-256
                auth_file = users.txt
                pool_mode = transaction
                default_pool_size = 4
                server_round_robin = 1
                server_login_retry = 1""",
        }
        for name, content in files.items():
            (self.folder / name).write_text(f"{content}\n")
            (self.folder / name).chmod(0o644)
        return [program("pgbouncer", f"{os.environ['PATH']}{os.pathsep}/usr/sbin"), "pgbouncer.ini"]


class Redis(Service):
    """Saves nothing, so a restart loses every message."""

    stop_signal = "SIGKILL"

    @property
    def url(self):
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    def command(self):
        flags = f"--bind 127.0.0.1 --port {self.port} --requirepass {PASSWORD} --save"
        return [program("redis-server"), *flags.split(), ""]


class Nginx(Service):
    """`site` is the inside of nginx's http block. It must listen on `port`."""

    def __init__(self, site, port):
        super().__init__(port)
        self.site = site

    def command(self):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        paths = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        config = self.folder / "nginx.conf"
        config.write_text(
            f"daemon off; pid pid; events {{}} http {{ access_log off; {paths}\n{self.site} }}"
        )
        config.chmod(0o644)
        nginx = program("nginx", f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        return [nginx, "-p", self.folder, "-c", config, "-e", "stderr"]


def documented_site(url, node_urls):
    site = example("nginx.conf")
    addresses = [each.split("/")[2] for each in (url, *node_urls)]
    ours = dict(zip(("8080", "8001", "8002"), addresses, strict=True))
    return re.sub(r"127\.0\.0\.1:(\d+)", lambda found: ours[found[1]], site)


def bare_site(port, node_url):
    return f"server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {node_url}; }} }}"
