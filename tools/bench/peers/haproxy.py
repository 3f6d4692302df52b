"""HAProxy, as a proxy to compare with."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from string import Template

from lib.servers import HOST, Server, answers, on_cpus, reserved_port, running

# It relays a body as it arrives, and logs a line for each call.
CONFIG = Template("""
global
  nbthread 1
  maxconn 2000
  log stdout format raw local0
defaults
  mode http
  log global
  option httplog
  http-reuse always
  timeout connect 5s
  timeout client 60s
  timeout server 60s
listen proxy
  bind $listen
  monitor-uri /ready
$servers
""")


@contextmanager
def proxy(folder: Path, engine_ports: Sequence[int], cpus: Sequence[int]) -> Iterator[Server]:
    servers = "\n".join(f"  server engine-{port} {HOST}:{port}" for port in engine_ports)
    with reserved_port() as port:
        config = folder / "haproxy.cfg"
        config.write_text(CONFIG.substitute(listen=f"{HOST}:{port}", servers=servers))
        command = [*on_cpus(cpus), "haproxy", "-db", "-f", str(config)]
        with running(command, folder / "haproxy.log") as process:
            process.wait_for(lambda: answers(port, "/ready"), "HAProxy to answer")
            yield Server(process, port)
