"""A real DNS server on loopback, which answers for one name and forwards nothing."""

import getpass
import os
import signal

from harness.programs import Server, find_program, reserve_port

NAME = "gpu.engines.test"


class Dnsmasq(Server):
    def __init__(self, folder, *addresses):
        program = find_program(
            "dnsmasq", "/usr/sbin/dnsmasq", otherwise="no dnsmasq: on Debian, install dnsmasq-base"
        )
        folder.mkdir()
        self._hosts = folder / "hosts"
        self._write(addresses)
        self._reservation = reserve_port()
        port = self._reservation.getsockname()[1]
        self.resolver = f"127.0.0.1:{port}"
        flags = (
            "--keep-in-foreground --conf-file=/dev/null --pid-file= --log-facility=- --no-resolv"
            " --no-hosts --local=/#/ --bind-interfaces --listen-address=127.0.0.1"
            f" --port={port} --addn-hosts={self._hosts} --user={getpass.getuser()} --group="
        )
        super().__init__([program, *flags.split()], folder / "log")

    def wait_ready(self):
        with self._reservation:
            self.wait_for_log(f"read {self._hosts}")

    def set(self, *addresses):
        self._write(addresses)
        os.kill(self.pid, signal.SIGHUP)

    def _write(self, addresses):
        self._hosts.write_text("".join(f"{address} {NAME}\n" for address in addresses))
