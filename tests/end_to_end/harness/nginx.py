"""An nginx that proxies to some addresses, with buffering on as it is by default."""

from harness.programs import Server, find_program, reserve_port

CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
  access_log off;
  client_body_temp_path body;
  proxy_temp_path proxy;
  fastcgi_temp_path fastcgi;
  scgi_temp_path scgi;
  uwsgi_temp_path uwsgi;
  upstream gateways {{ {servers} }}
  server {{
    listen 127.0.0.1:{port};
    {location}
  }}
}}
"""
PLAIN = "location / { proxy_pass http://gateways; }"


class Nginx(Server):
    def __init__(self, folder, *upstreams, max_fails=1, location=PLAIN):
        program = find_program(
            "nginx", "/usr/sbin/nginx", otherwise="no nginx: on Debian, install nginx-light"
        )
        self._reservation = reserve_port()
        self.address = self._reservation.getsockname()
        self._pid_path = folder / "nginx.pid"
        folder.mkdir()
        servers = " ".join(
            f"server {host}:{port} max_fails={max_fails};" for host, port in upstreams
        )
        config = CONFIG.format(port=self.address[1], servers=servers, location=location)
        (folder / "nginx.conf").write_text(config)
        super().__init__(
            [program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder / "log"
        )

    def wait_ready(self):
        with self._reservation:
            self.wait_for(self._pid_path.exists, "nginx to listen")
