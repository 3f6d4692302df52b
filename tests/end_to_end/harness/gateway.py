"""A running `warmgate serve`."""

from collections import Counter

import yaml

from harness import client, http2
from harness.bodies import CHAT, MODEL, PRIVATE
from harness.journal import Journal
from harness.programs import WARMGATE, Server

PROBED_OFTEN = {"health": {"interval": "50ms"}}


def configuration(*urls, endpoint=None, each=(), route=None, **settings):
    """Endpoints e0, e1... behind one route. `endpoint` and `route` add settings to those, and
    `each` has more for each endpoint in turn.

    There is one worker, no watch and no probe after the first, so a test sees only what it causes.
    """
    endpoints = [
        {"name": f"e{index}", "url": url, "health": {"interval": "10m"}, **(endpoint or {})}
        for index, url in enumerate(urls)
    ]
    for entry, own in zip(endpoints, each, strict=False):
        entry.update(own)
    names = [endpoint["name"] for endpoint in endpoints]
    return {
        "listen": "127.0.0.1:0",
        "admin": {"listen": "127.0.0.1:0"},
        "workers": 1,
        "watch": False,
        "endpoints": endpoints,
        "routes": [{"model": MODEL, "endpoints": names, **(route or {})}],
        **settings,
    }


def keyed(**keys):
    """Settings for `start`: a key of each name, with these settings of its own."""
    return {
        "keys": [{"name": name, "key_env": f"KEY_{name}", **own} for name, own in keys.items()],
        "env": {f"KEY_{name}": f"{PRIVATE}-{name}" for name in keys},
    }


def as_key(name):
    """The headers of a call with one of `keyed`'s keys."""
    return {"Authorization": f"Bearer {PRIVATE}-{name}"}


class Gateway(Server):
    def __init__(self, folder, config, env=None, launcher=()):
        """`launcher` is a command that runs the rest of its arguments, such as prlimit."""
        folder.mkdir()
        config = {**config, "journal": {"dir": "journal", **config.get("journal", {})}}
        self.config_path = folder / "warmgate.yaml"
        self.write_config(config)
        self.journal = Journal(folder / config["journal"]["dir"])
        self._connections = []
        super().__init__(
            [*launcher, WARMGATE, "serve", "-c", self.config_path], folder / "log", env
        )

    def write_config(self, config):
        self.config = config
        self.config_path.write_text(yaml.safe_dump(config))

    def reload(self, *urls, **settings):
        """Switches to another `configuration`."""
        self.write_config(configuration(*urls, **settings))
        response = client.ask(self.admin, "POST", "/reload")
        assert response.status == 200, response.read()
        return response.json()

    def control(self, name, action):
        """Drains or resumes an endpoint, and returns what the gateway says of it."""
        response = client.ask(self.admin, "POST", f"/endpoints/{name}/{action}")
        assert response.status == 200, response.read()
        return response.json()

    def pin(self, body, headers=None):
        return self.post_admin("/prewarm", body, headers)

    def post_admin(self, path, body, headers=None):
        connection = client.Connection(self.admin)
        self._connections.append(connection)
        headers = {"Host": "localhost", **(headers or {})}
        return connection.send(body, path, headers).response()

    def wait_ready(self):
        self.address = self.logged_address("listening on")
        self.admin = self.logged_address("admin on")
        self.wait_for(self.is_ready, "/readyz to pass")

    def is_ready(self):
        return client.get(self.admin, "/readyz").status == 200

    def connect_http2(self, tls=None):
        connection = http2.Client(self.address, tls)
        self._connections.append(connection)
        return connection

    def connect(self, tls=None):
        connection = client.Connection(self.address, tls)
        self._connections.append(connection)
        return connection

    def send(self, body, path=CHAT, headers=None):
        """Sends a call on a new connection, and does not wait for the response."""
        return self.connect().send(body, path, headers)

    def send_together(self, bodies, path=CHAT, headers=None):
        """Every call is on its way before any is whole."""
        calls = [self.connect().prepare(body, path, headers) for body in bodies]
        for call in calls:
            call.connection.write(call.head + call.body[:-1])
        for call in calls:
            call.connection.write(call.body[-1:])
        return calls

    def send_waiting(self, reason, body, path=CHAT, headers=None):
        """As `send`, and returns once the call is waiting for this reason."""
        waiting = self.waiting(reason)
        call = self.send(body, path, headers)
        self.wait_for_waiting(reason, waiting + 1)
        return call

    def send_held(self, body, path=CHAT, headers=None):
        return self.send_waiting("prefix_held", body, path, headers)

    def usage(self, headers):
        response = client.get(self.address, "/v1/usage", headers)
        assert response.status == 200, response.read()
        return response.json()

    def load(self):
        load = client.get(self.admin, "/v1/load").json()
        assert sum(load["waiting_by_reason"].values()) == load["waiting"]
        return load

    def metrics(self):
        """By their names after `warmgate_`."""
        samples = client.metrics(self.admin).items()
        return {name.removeprefix("warmgate_"): value for name, value in samples}

    def settle(self):
        """Returns once all calls have ended, and the journal has every saving."""
        self.wait_for_idle()

        def is_settled():
            kinds = Counter(record["kind"] for record in self.journal.records())
            held = {record["rid"] for record in self.journal.records("prefix_held")}
            began = kinds["call_began"], kinds["prewarm_began"], len(held)
            return began == (kinds["call_ended"], kinds["prewarm_ended"], kinds["saving"])

        self.wait_for(is_settled, "the journal to have all")

    def waiting(self, reason):
        return self.load()["waiting_by_reason"].get(reason, 0)

    def wait_for_waiting(self, reason, count):
        self.wait_for(lambda: self.waiting(reason) == count, f"{count} waiting as {reason}")

    def wait_for_idle(self):
        def is_idle():
            load = self.load()
            return all(
                part["running"] == part["waiting"] == 0 for part in [load, *load["endpoints"]]
            )

        self.wait_for(is_idle, "nothing to run or wait")

    def endpoints(self):
        return {endpoint["name"]: endpoint for endpoint in self.load()["endpoints"]}

    def state(self, name="e0"):
        return self.endpoints()[name]["state"]

    def wait_for_state(self, state, name="e0"):
        self.wait_for(lambda: self.state(name) == state, f"{name} to be {state}")

    def begin_drain(self):
        self.terminate()
        self.wait_for(lambda: not self.is_ready(), "/readyz to fail")

    def hang_up(self):
        """Closes every client's connection."""
        for connection in self._connections:
            connection.close()

    def stop_and_audit(self):
        self.hang_up()
        assert self.stop() == 0, self.log()
        assert PRIVATE not in self.log()
        self.journal.audit()
