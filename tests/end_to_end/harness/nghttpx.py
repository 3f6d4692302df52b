"""An nghttpx that puts TLS and HTTP/2 in front of an endpoint."""

from harness.programs import Server, find_program, reserve_port


class Nghttpx(Server):
    def __init__(self, log_path, backend, identity, *flags):
        program = find_program(
            "nghttpx", "/usr/sbin/nghttpx", otherwise="no nghttpx: on Debian, install nghttp2-proxy"
        )
        self._reservation = reserve_port()
        self.address = self._reservation.getsockname()
        self.port = self.address[1]
        self.url = f"https://127.0.0.1:{self.port}"
        usual = [
            *("--conf=/dev/null", "--single-process", "--no-ocsp"),
            f"--frontend=127.0.0.1,{self.port}",
            f"--backend={backend[0]},{backend[1]}",
            "--backend-connections-per-host=1000",
            "--backend-max-backoff=1s",
            "--accesslog-file=/dev/stderr",
            "--accesslog-format=served $method $alpn $tls_sni $remote_port",
        ]
        super().__init__([program, *usual, *flags, identity.key, identity.cert], log_path)

    def wait_ready(self):
        with self._reservation:
            self.wait_for_log("Listening on")

    def served_calls(self, count):
        """The protocol, the server name and the client's port of each, once there are `count`."""
        self.wait_for_log("served POST", count)
        lines = self.log().splitlines()
        return [tuple(line.split()[2:]) for line in lines if line.startswith("served POST")]
