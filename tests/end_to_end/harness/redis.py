"""A real redis-server, or the program that REDIS_SERVER names."""

import os
import signal

from harness.bodies import PRIVATE
from harness.programs import Server, find_program, reserve_port, run

SECRET = f"{PRIVATE}-cluster-secret"


class Redis(Server):
    def __init__(self, log_path, *flags, port=None, identity=None):
        """With an `identity` it speaks only TLS."""
        self.program = find_program(
            os.environ.get("REDIS_SERVER", "redis-server"),
            otherwise="no redis-server: Debian has that package",
        )
        self._reservation = reserve_port()
        self.port = port or self._reservation.getsockname()[1]
        self.url = f"{'rediss' if identity else 'redis'}://127.0.0.1:{self.port}"
        ports = ["--port", self.port]
        if identity:
            ports = ["--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no"]
            ports += ["--tls-cert-file", identity.cert, "--tls-key-file", identity.key]
        usual = ["--bind", "127.0.0.1", "--save", "", "--dir", log_path.parent]
        super().__init__([self.program, *map(str, [*usual, *ports, *flags])], log_path)

    def wait_ready(self):
        self.wait_for_log("Ready to accept connections")

    def ask(self, *command):
        return run("redis-tools", "redis-cli", "-p", self.port, "--raw", *command).stdout

    def freeze(self):
        os.kill(self.pid, signal.SIGSTOP)

    def thaw(self):
        os.kill(self.pid, signal.SIGCONT)

    def stop(self):
        """The port stays reserved until now, so that another Redis can take this one's place."""
        self.kill()
        self._reservation.close()

    def joined(self, secret=SECRET, env=None, **settings):
        """Settings for `start`."""
        cluster = {"redis": self.url, "secret_env": "CLUSTER_SECRET", **settings}
        return {"cluster": cluster, "env": {"CLUSTER_SECRET": secret, **(env or {})}}
