"""An OIDC issuer on loopback. PyJWT signs its tokens, so they are not of Warmgate's making."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa


def new_key(algorithm):
    if algorithm.startswith("ES"):
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(65537, 2048)


class Issuer:
    def __init__(self):
        self.keys = {"first": new_key("RS256"), "curve": new_key("ES256")}
        self.is_up = True
        self.fetches = 0
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                page = issuer.page(self.path) if issuer.is_up else None
                body = json.dumps(page).encode()
                self.send_response(200 if page else 503)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/realm/"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def page(self, path):
        if path == "/realm/.well-known/openid-configuration":
            return {"issuer": self.url, "jwks_uri": f"{self.url}keys/?p=signing"}
        if path != "/realm/keys/?p=signing":
            return None
        self.fetches += 1
        keys = [{"kty": "OKP", "crv": "Ed25519", "x": "AA", "kid": "of another kind"}]
        for name, key in self.keys.items():
            kind = jwt.get_algorithm_by_name(
                "RS256" if isinstance(key, rsa.RSAPrivateKey) else "ES256"
            )
            keys.append({**kind.to_jwk(key.public_key(), as_dict=True), "kid": name})
        return {"keys": keys}

    def settings(self, **more):
        return {"issuer": self.url, "audience": "warmgate", "key_claim": "team", **more}

    def token(self, kid="first", algorithm="RS256", key=None, **claims):
        """A claim of None is left out."""
        usual = {"iss": self.url, "aud": "warmgate", "sub": "ann", "team": "search"}
        claims = usual | {"exp": time.time() + 600} | claims
        claims = {name: value for name, value in claims.items() if value is not None}
        key = None if algorithm == "none" else key or self.keys[kid]
        return jwt.encode(claims, key, algorithm, {"kid": kid})

    def close(self):
        self._server.shutdown()
        self._server.server_close()
