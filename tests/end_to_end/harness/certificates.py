"""Certificates made with the openssl command."""

import ipaddress
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]


@dataclass(frozen=True)
class Identity:
    cert: Path
    key: Path

    def settings(self):
        return {"cert": str(self.cert), "key": str(self.key)}


class Authority:
    def __init__(self, folder):
        folder.mkdir()
        self._folder = folder
        self._own = self._make("ca", "-subj", f"/CN={folder.name}")
        self.cert = str(self._own.cert)

    def issue(self, *hosts):
        names = ",".join(f"{'IP' if _is_address(host) else 'DNS'}:{host}" for host in hosts)
        return self._make(
            f"leaf-{len(list(self._folder.iterdir()))}",
            *("-subj", "/CN=leaf", "-CA", self._own.cert, "-CAkey", self._own.key),
            *("-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"),
        )

    def client_context(self, *protocols, identity=None):
        context = ssl.create_default_context(cafile=self.cert)
        if protocols:
            context.set_alpn_protocols(protocols)
        if identity:
            context.load_cert_chain(identity.cert, identity.key)
        return context

    def _make(self, name, *options):
        made = Identity(self._folder / f"{name}.pem", self._folder / f"{name}.key")
        command = ["openssl", "req", "-x509", *NEW_KEY, "-out", made.cert, "-keyout", made.key]
        subprocess.run([*command, *options], check=True, capture_output=True)
        return made


def _is_address(host):
    try:
        return bool(ipaddress.ip_address(host))
    except ValueError:
        return False
