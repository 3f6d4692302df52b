"""nginx in two roles: the proxy to compare with, and a cheap stand-in for an engine."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import Template

from lib.servers import HOST, Server, on_cpus, reserved_port, running

# Without a master, the one process is the worker, and its CPU time is all of nginx's.
MAIN = Template("""
daemon off;
master_process off;
pid $role.pid;
events { worker_connections $connections; }
http {
  client_body_temp_path temp;
  proxy_temp_path temp;
  fastcgi_temp_path temp;
  scgi_temp_path temp;
  uwsgi_temp_path temp;
  client_max_body_size 2m;
  client_body_buffer_size 2m;
  keepalive_requests 1000000000;
  proxy_http_version 1.1;
  proxy_set_header Connection "";
  upstream next { $upstreams keepalive 256; keepalive_requests 1000000000; }
  $servers
}
""")

PROXY = Template("""
  access_log access.log combined buffer=64k;
  server {
    listen $listen backlog=4096;
    location / { proxy_pass http://next; proxy_buffering $buffering; }
  }
""")

# `return` answers before the body has arrived, which no engine does. So the first server reads the
# body, and then asks the second for the answer.
ENGINE = Template("""
  access_log off;
  default_type application/json;
  server {
    listen $listen;
    listen $second;
    client_max_body_size 64m;
    location / { return 404; }
    location = /health { return 200; }
    location = /v1/traces { return 200; }
    location = /v1/models { return 200 '{"object":"list","data":[{"id":"bench"}]}'; }
    location = /v1/chat/completions {
      proxy_pass http://next;
      proxy_pass_request_body off;
      proxy_set_header Content-Length "";
      proxy_set_header Connection "";
    }
  }
  server {
    listen $answerer;
    return 200 '$answer';
  }
""")


@dataclass(frozen=True)
class Engine:
    """One server, which is two endpoints to a proxy."""

    ports: tuple[int, int]


@contextmanager
def _start(
    role: str,
    servers: Template,
    folder: Path,
    cpus: Sequence[int],
    upstreams: Sequence[str],
    **values: object,
) -> Iterator[Server]:
    with reserved_port() as port:
        config = MAIN.substitute(
            values,
            role=role,
            upstreams=" ".join(f"server {address};" for address in upstreams),
            servers=servers.substitute(values, listen=f"{HOST}:{port}"),
        )
        (folder / f"{role}.conf").write_text(config)
        command = [*on_cpus(cpus), "nginx", "-p", str(folder), "-c", f"{role}.conf", "-e", "stderr"]
        with running(command, folder / f"{role}.log") as process:
            process.wait_for((folder / f"{role}.pid").exists, "nginx to listen")
            yield Server(process, port)


def proxy(
    folder: Path,
    engine_ports: Sequence[int],
    cpus: Sequence[int],
    streams: bool,
    connections: int,
) -> AbstractContextManager[Server]:
    """With `streams`, it passes on each piece of an answer at once, as events need."""
    upstreams = [f"{HOST}:{port}" for port in engine_ports]
    buffering = "off" if streams else "on"
    return _start(
        "proxy", PROXY, folder, cpus, upstreams, buffering=buffering, connections=connections
    )


@contextmanager
def engine(folder: Path, answer: object, cpus: Sequence[int]) -> Iterator[Engine]:
    """Answers every chat call with this JSON, which may hold neither ' nor $ nor an escape."""
    answerer = f"unix:{folder}/answer"
    with reserved_port() as second:
        values = {
            "answer": json.dumps(answer, separators=(",", ":")),
            "answerer": answerer,
            "second": f"{HOST}:{second}",
            "connections": 2048,
        }
        with _start("engine", ENGINE, folder, cpus, [answerer], **values) as server:
            yield Engine((server.port, second))
