"""A real kube-apiserver with its etcd. It has no nodes and no controllers."""

import json
import os
import subprocess
import urllib.error
import urllib.request

import yaml

from harness.programs import ROOT, Server, find_program, reserve_port

NAMESPACE = "llm"
GROUPS = {
    "v1": "/api/v1",
    **{
        group: f"/apis/{group}"
        for group in (
            "discovery.k8s.io/v1",
            "rbac.authorization.k8s.io/v1",
            "inference.networking.k8s.io/v1",
        )
    },
}


class Kubernetes:
    def __init__(self, folder, ca, identity, cleanup):
        otherwise = "tools/check-long kubernetes installs it"
        programs = [find_program(name, otherwise=otherwise) for name in ("etcd", "kube-apiserver")]
        client, peer, port = (
            cleanup.enter_context(reserve_port()).getsockname()[1] for _ in range(3)
        )
        self.url, self._folder, self._tls = f"https://127.0.0.1:{port}", folder, ca.client_context()
        store, peers = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
        flags = f"""--listen-client-urls {store} --advertise-client-urls {store}
            --listen-peer-urls {peers}"""
        etcd = Server(
            [programs[0], "--data-dir", folder / "etcd", *flags.split()], folder / "etcd.log"
        )
        cleanup.callback(etcd.kill)

        signer = folder / "signer.key"
        subprocess.run(["openssl", "genrsa", "-out", signer], check=True, capture_output=True)
        (folder / "tokens.csv").write_text("admin,admin,1,system:masters\n")
        flags = f"""--etcd-servers {store} --secure-port {port} --permit-address-sharing
            --bind-address 127.0.0.1 --advertise-address 10.9.0.1 --authorization-mode RBAC
            --service-cluster-ip-range 10.8.0.0/24 --token-auth-file {folder}/tokens.csv
            --tls-cert-file {identity.cert} --tls-private-key-file {identity.key}
            --service-account-issuer test --service-account-key-file {signer}
            --service-account-signing-key-file {signer}
            --disable-admission-plugins ServiceAccount"""
        self._command = [programs[1], *flags.split()]
        self.start()
        cleanup.callback(lambda: self.server.kill())

        self.ask("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
        for item in yaml.safe_load_all((ROOT / "tools/packaging/kubernetes/rbac.yaml").read_text()):
            self.create(item)
        self.account = folder / "account"
        self.account.mkdir()
        (self.account / "namespace").write_text(NAMESPACE)
        os.symlink(ca.cert, self.account / "ca.crt")
        self._tokens = 0
        self.rotate_token()

    def start(self):
        def is_ready():
            try:
                return self.ask("GET", "/readyz")
            except OSError:
                return False

        self.server = Server(self._command, self._folder / "apiserver.log")
        self.server.wait_for(is_ready, "the API server")

    def ask(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": "Bearer admin", "Content-Type": kind}
        request = urllib.request.Request(
            self.url + path, body and json.dumps(body).encode(), headers, method=method
        )
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self._tls)
        )
        try:
            with opener.open(request, timeout=30) as response:
                return response.read()
        except urllib.error.HTTPError as error:
            raise OSError(error.read()) from error

    @staticmethod
    def path_of(version, kind, name=""):
        return f"{GROUPS[version]}/namespaces/{NAMESPACE}/{kind.lower()}s/{name}".rstrip("/")

    def create(self, item):
        """Gives the new object's path."""
        self.ask("POST", self.path_of(item["apiVersion"], item["kind"]), item)
        return self.path_of(item["apiVersion"], item["kind"], item["metadata"]["name"])

    def rotate_token(self):
        """Each token is bound to a secret, so deleting that revokes it."""
        self._tokens += 1
        name = f"token-{self._tokens}"
        self.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}})
        spec = {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": name}}
        path = self.path_of("v1", "ServiceAccount", "warmgate") + "/token"
        (self.account / "token").write_text(
            json.loads(self.ask("POST", path, {"spec": spec}))["status"]["token"]
        )
        if self._tokens > 1:
            self.ask("DELETE", self.path_of("v1", "Secret", f"token-{self._tokens - 1}"))
