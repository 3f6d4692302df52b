"""A real Prometheus that scrapes gateways."""

import contextlib
from urllib.parse import quote

import yaml

from harness import client
from harness.programs import Server, find_program, reserve_port


class Prometheus(Server):
    def __init__(self, folder, *gateways, rules=()):
        program = find_program("prometheus", otherwise="no prometheus: Debian has that package")
        folder.mkdir()
        targets = ["{}:{}".format(*gateway.admin) for gateway in gateways]
        config = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
            "rule_files": list(map(str, rules)),
            "scrape_configs": [{"job_name": "warmgate", "static_configs": [{"targets": targets}]}],
        }
        (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
        self._reservation = reserve_port()
        self.address = self._reservation.getsockname()
        self.url = client.url_of(self.address)
        flags = [
            f"--config.file={folder / 'prometheus.yaml'}",
            f"--storage.tsdb.path={folder / 'data'}",
            "--web.listen-address={}:{}".format(*self.address),
        ]
        super().__init__([program, *flags], folder / "log")

    def wait_ready(self):
        with self._reservation:
            self.wait_for(lambda: self.query("rate(warmgate_requests_total[1m])"), "two scrapes")

    def query(self, expression):
        with contextlib.suppress(ConnectionError):
            response = client.get(self.address, f"/api/v1/query?query={quote(expression)}")
            if response.status == 200:
                return response.json()["data"]["result"]
        return []
