"""nginx in two roles: the proxy to compare with, and a cheap stand-in for an engine."""

import json
import socket
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import Template

from servers import HOST, Process, on_cpus, running

# Without a master, the one process is the worker, and its CPU time is all of nginx's.
MAIN = Template("""
daemon off;
master_process off;
pid $role.pid;
worker_rlimit_nofile 4096;
events { worker_connections 2048; }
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
  upstream next { server $next; keepalive 64; keepalive_requests 1000000000; }
  $servers
}
""")

PROXY = Template("""
  access_log access.log combined buffer=64k;
  server {
    listen $listen;
    location / { proxy_pass http://next; }
  }
""")

# `return` answers before the body has arrived, which no engine does. So the first server reads the
# body, and then asks the second for the answer.
ENGINE = Template("""
  access_log off;
  default_type application/json;
  server {
    listen $listen;
    location / { return 404; }
    location = /v1/models { return 200 '{"object":"list","data":[]}'; }
    location = /v1/chat/completions {
      proxy_pass http://next;
      proxy_pass_request_body off;
      proxy_set_header Content-Length "";
      proxy_set_header Connection "";
    }
  }
  server {
    listen $next;
    return 200 '$answer';
  }
""")


@dataclass(frozen=True)
class Nginx:
    process: Process
    port: int


@contextmanager
def _start(
    role: str, servers: Template, folder: Path, cpus: Sequence[int], **values: str
) -> Iterator[Nginx]:
    # nginx cannot pick a port. This one stays bound, but not listening, so that nobody takes it.
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind((HOST, 0))
        port = reservation.getsockname()[1]
        blocks = servers.substitute(values, listen=f"{HOST}:{port}")
        (folder / f"{role}.conf").write_text(MAIN.substitute(values, role=role, servers=blocks))
        command = [*on_cpus(cpus), "nginx", "-p", str(folder), "-c", f"{role}.conf", "-e", "stderr"]
        with running(command, folder / f"{role}.log") as process:
            process.wait_for((folder / f"{role}.pid").exists, "nginx to listen")
            yield Nginx(process, port)


def proxy(folder: Path, engine_port: int, cpus: Sequence[int]) -> AbstractContextManager[Nginx]:
    return _start("proxy", PROXY, folder, cpus, next=f"{HOST}:{engine_port}")


def engine(folder: Path, answer: object, cpus: Sequence[int]) -> AbstractContextManager[Nginx]:
    """Answers every chat call with this JSON, which may hold neither ' nor $ nor an escape."""
    text = json.dumps(answer, separators=(",", ":"))
    return _start("engine", ENGINE, folder, cpus, next=f"unix:{folder}/answer", answer=text)
