"""Keys that are made, rotated and revoked while a gateway serves, and who is journaled for it."""

import contextlib
import hashlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import client
from harness.bodies import PRIVATE, sharer, short
from harness.gateway import Gateway, configuration
from harness.programs import warmgate
from harness.waiting import wait_until


def new_key(name, *flags):
    made = json.loads(warmgate("key", "new", name, "--json", *flags).stdout)
    return made["key"], made["entry"]


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def ask(gateway, key):
    with contextlib.closing(client.Connection(gateway.address)) as connection:
        response = connection.send(short(max_tokens=2), headers=bearer(key)).response()
        response.read()
        return response


@contextlib.contextmanager
def calling(gateway, *keys):
    """Each key calls all the while, and none of its calls may fail."""
    stopping = threading.Event()

    def run(key):
        statuses = {ask(gateway, key).status}
        while not stopping.is_set():
            statuses.add(ask(gateway, key).status)
        return statuses

    with ThreadPoolExecutor(len(keys)) as pool:
        results = pool.map(run, keys)
        try:
            yield
        finally:
            stopping.set()
        assert list(results) == [{200}] * len(keys)


def actions(gateway, count):
    wait_until(lambda: len(gateway.journal.records("admin_action")) >= count, "the records")
    return gateway.journal.records("admin_action")


@pytest.fixture
def url(start_sim):
    return start_sim("--model", "m").url


def test_the_printed_entry_admits_the_printed_key(start, url):
    printed = warmgate("key", "new", "1e3", "--expires", "90d").stdout
    key = printed.split("\n")[2].strip()
    [entry] = yaml.safe_load(printed.split("config:")[1])
    assert entry["sha256"] == hashlib.sha256(key.encode()).hexdigest()
    assert ask(start(url, keys=[entry]), key).status == 200
    assert warmgate("key", "new", "a", "--expires", "2020-01-01").returncode == 2


def test_a_key_is_added_rotated_and_revoked_beside_others_calls(start, url):
    others = dict(new_key(f"team-{number}") for number in range(4))
    gateway = start(url, keys=[*others.values()])
    (old, old_entry), (new, new_entry) = new_key("search"), new_key("search")

    def statuses_after(*entries):
        gateway.reload(url, keys=[*others.values(), *entries])
        return ask(gateway, old).status, ask(gateway, new).status

    with calling(gateway, *others):
        assert statuses_after(old_entry) == (200, 401)
        with calling(gateway, old):
            assert statuses_after(new_entry | {"previous": {"sha256": old_entry["sha256"]}}) == (
                200,
                200,
            )
        assert statuses_after(new_entry) == (401, 200)
        assert statuses_after() == (401, 401)
    changes = [record["changed"] for record in actions(gateway, 4)]
    assert changes == [
        ["keys.search added"],
        ["keys.search"],
        ["keys.search"],
        ["keys.search removed"],
    ]


def test_a_key_expires_by_itself(start, url, machine):
    (key, entry), (old, previous) = (
        new_key("a", "--expires", "30d"),
        new_key("a", "--expires", "1d"),
    )
    del previous["name"]
    gateway = start(url, keys=[entry | {"previous": previous}], env=machine.env)
    assert ask(gateway, old).status == 200
    machine.set_clock(2 * 86400)
    assert (
        ask(gateway, old).json()["error"]["message"] == f"the key expired at {previous['expires']}"
    )
    assert ask(gateway, key).status == 200


def mount(folder, version, **files):
    """Updates a folder as Kubernetes updates a ConfigMap's or a Secret's volume."""
    (folder / version).mkdir(parents=True)
    for name, text in files.items():
        (folder / version / name).write_text(text)
        with contextlib.suppress(FileExistsError):
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..data_tmp").symlink_to(version)
    (folder / "..data_tmp").replace(folder / "..data")


def test_a_changed_secret_takes_effect_by_itself(start, url, tmp_path):
    secrets = tmp_path / "secrets"
    mount(secrets, "1", a=f"{PRIVATE}-1\n")
    keys = [{"name": name, "key_file": str(secrets / name)} for name in "ab"]
    gateway = start(url, keys=keys[:1], watch=True)
    mount(secrets, "2", a=f"{PRIVATE}-2\r\n")
    wait_until(lambda: ask(gateway, f"{PRIVATE}-2").status == 200, "the new key")
    assert ask(gateway, f"{PRIVATE}-1").status == 401

    # The config may come before a file that it names.
    settings = {"keys": keys, "watch": True, "endpoint": {"api_key_file": str(secrets / "engine")}}
    gateway.write_config(configuration(url, **settings))
    gateway.wait_for_log("the reload was rejected")
    mount(secrets, "3", b=f"{PRIVATE}-b", engine="e")
    wait_until(lambda: ask(gateway, f"{PRIVATE}-b").status == 200, "the second key")
    assert ask(gateway, f"{PRIVATE}-2").status == 401
    gateway.wait_for_log('key "a": its key_file does not exist')
    outcomes = [(record["by"], record["accepted"]) for record in actions(gateway, 3)]
    assert (outcomes[0], outcomes[1], outcomes[-1]) == (
        ("watch", True),
        ("watch", False),
        ("watch", True),
    )


def test_a_watched_file_that_has_lost_its_keys_opens_nothing(start, url):
    gateway = start(url, keys=[new_key("a")[1]], watch=True)
    gateway.write_config(configuration(url, watch=True))
    gateway.wait_for_log("it has no keys left")
    assert ask(gateway, "any").status == 401


def test_the_journal_says_who_did_what(start, new_paged):
    (ann, ann_entry), (bob, bob_entry) = new_key("ann"), new_key("bob")
    admin = {"listen": "127.0.0.1:0", "tokens": [ann_entry, bob_entry | {"read_only": True}]}
    engines = [new_paged(), new_paged()]
    gateway = start(*(engine.url for engine in engines), admin=admin)
    for path, body, status in [
        ("/endpoints/e0/drain", b"", 200),
        ("/endpoints/e1/drain", b"", 200),
        ("/endpoints/e9/resume", b"", 404),
        ("/endpoints/e1/role", {"role": "prefill"}, 200),
        ("/prewarm", sharer("pinned"), 202),
        ("/reload", b"", 200),
    ]:
        assert gateway.post_admin(path, body, bearer(ann)).status == status
    assert gateway.post_admin("/reload", b"", bearer(bob)).status == 403
    records = actions(gateway, 7)
    assert {record["address"] for record in records} == {"127.0.0.1"}
    assert [(r["action"], r["by"], r.get("target"), r["accepted"]) for r in records] == [
        ("drain", "ann", "e0", True),
        ("drain", "ann", "e1", True),
        ("resume", "ann", "e9", False),
        ("role", "ann", "e1", True),
        ("pin", "ann", "m", True),
        ("reload", "ann", None, True),
        ("access", "bob", "POST /reload", False),
    ]


def test_refused_tokens_are_all_counted_in_few_records(start, fake):
    gateway = start(fake.url, admin={"listen": "127.0.0.1:0", "tokens": [new_key("ann")[1]]})
    for _ in range(200):
        assert client.get(gateway.admin, "/metrics", bearer(PRIVATE)).status == 401
    gateway.stop()
    records = gateway.journal.records("admin_action")
    assert sum(1 + record.get("unrecorded", 0) for record in records) == 200
    assert len(records) <= 2 + (records[-1]["ts_us"] - records[0]["ts_us"]) / 900_000


class GatewayWithTls(Gateway):
    def is_ready(self):
        return client.get(self.address, "/readyz").status == 200


def test_reload_needs_only_the_admin_token_even_over_tls(
    tmp_path, launch, fake, identity, ca, monkeypatch
):
    admin = {"listen": "127.0.0.1:0", "token_env": "ADMIN", "tls": identity.settings()}
    keys = [{"name": "a", "key_env": "KEY_A"}]
    config = configuration(fake.url, admin=admin, keys=keys, endpoint={"api_key_env": "ENGINE"})
    env = {"ADMIN": "token", "KEY_A": "a", "ENGINE": "e"}
    gateway = launch(GatewayWithTls(tmp_path / "gateway", config, env))
    gateway.wait_for_log("admin on https://")
    with contextlib.closing(client.Connection(gateway.admin, ca.client_context())) as connection:
        assert connection.send(b"", "/reload", {"Host": "localhost"}).response().status == 401

    command = ["reload", "-c", gateway.config_path, "--admin", f"127.0.0.1:{gateway.admin[1]}"]
    assert "needs its admin token" in warmgate(*command).stderr
    monkeypatch.setenv("ADMIN", "token")
    assert warmgate(*command).returncode == 0
    gateway.write_config(config | {"drian": "1s"})
    assert 'did you mean "drain"' in warmgate(*command).stderr
