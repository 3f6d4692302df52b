"""`check`, `demo`, `reload`, and `serve` as a command."""

import hashlib
import json

import pytest

from harness.bodies import short
from harness.client import Connection, get
from harness.gateway import configuration
from harness.programs import WARMGATE, Server, warmgate

CONFIG = """\
endpoints:
  - {name: a, url: "http://[::1]:9100"}
  - {name: b, url: "http://127.0.0.1:9100/team/v4"}
routes:
  - model: m
    endpoints: [a, b]
"""


@pytest.fixture
def with_config(tmp_path):
    """Runs a command on a config file with this text."""

    def with_config(command, text, *flags):
        (tmp_path / "warmgate.yaml").write_text(text)
        return warmgate(command, "-c", "warmgate.yaml", *flags, cwd=tmp_path)

    return with_config


def test_check_prints_the_urls_that_calls_will_go_to(with_config):
    result = with_config("check", CONFIG)
    assert result.returncode == 0, result.stderr
    assert "http://[::1]:9100/v1/chat/completions" in result.stdout
    assert "http://127.0.0.1:9100/team/v4/chat/completions" in result.stdout


def test_check_can_report_in_json(with_config):
    report = json.loads(with_config("check", CONFIG, "--json").stdout)
    assert "http://127.0.0.1:9100/team/v4/chat/completions" in str(report)


@pytest.mark.parametrize("command", ["check", "serve"])
def test_every_mistake_is_listed_with_its_place(with_config, command):
    result = with_config(command, CONFIG.replace("[a, b]", "[a, gone]") + "wokers: 2\n")
    assert result.returncode == 2
    for part in ("warmgate.yaml:6:20", "gone", "warmgate.yaml:7:1", "workers"):
        assert part in result.stderr


@pytest.mark.parametrize("arguments", ["nonsense", "serve", "check -c no-such-file.yaml"])
def test_wrong_usage_exits_with_2(arguments, tmp_path):
    result = warmgate(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr


def test_a_port_that_is_taken_is_named(gateway, tmp_path):
    listen = "{}:{}".format(*gateway.address)
    result = warmgate("serve", "-c", gateway.config_path, "--listen", listen, "--journal", tmp_path)
    assert result.returncode == 1
    assert listen in result.stderr


def test_serve_needs_no_file(fake, cleanup, tmp_path):
    ports = ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]
    command = [WARMGATE, "serve", "--endpoint", fake.url, *ports, "--journal", tmp_path / "journal"]
    server = Server(command, tmp_path / "log")
    cleanup.callback(server.stop)
    address = server.logged_address("listening on")
    server.wait_for(lambda: get(address, "/readyz").status == 200, "/readyz to pass")
    connection = Connection(address)
    cleanup.callback(connection.close)
    fake.serve(connection.send(short(model="any-model")))
    assert server.stop() == 0, server.log()


def test_demo_runs_by_itself_and_says_that_its_engine_is_simulated(tmp_path):
    result = warmgate("demo", timeout_s=120, cwd=tmp_path, launcher=["prlimit", "--nofile=1024"])
    assert result.returncode == 0, result.stderr
    assert "open files" not in result.stderr
    for word in ("simulated", "ttft", "pre-warm"):
        assert word in result.stdout.lower()


def test_reload_gives_the_gateways_verdict(start, fake, monkeypatch, tmp_path):
    monkeypatch.setenv("TOKEN", "t")
    admin = {"listen": "127.0.0.1:0", "token_env": "TOKEN"}
    gateway = start(fake.url, admin=admin)

    def reload(path=gateway.config_path, **settings):
        gateway.write_config(configuration(fake.url, admin=admin, **settings))
        result = warmgate("reload", "-c", path, "--admin", "{}:{}".format(*gateway.admin))
        return result.returncode, result.stdout + result.stderr

    status, said = reload(drain="5s")
    assert (status, said.split()[-1]) == (
        0,
        hashlib.sha256(gateway.config_path.read_bytes()).hexdigest(),
    )
    assert reload(workers=2) == (
        1,
        "nothing has changed:\nworkers has changed, and that needs a restart\n",
    )
    assert reload(wokers=2)[0] == 2
    monkeypatch.setenv("NEW_KEY", "k")
    status, said = reload(keys=[{"name": "new", "key_env": "NEW_KEY"}])
    assert (status, "a new one needs a restart" in said) == (1, True)
    admin["token_env"] = "NEW_KEY"
    status, said = reload()
    assert (status, "send the gateway SIGHUP" in said) == (1, True)
    admin["token_env"] = "TOKEN"
    (tmp_path / "other.yaml").write_text(CONFIG + "admin: {token_env: TOKEN}")
    assert reload(tmp_path / "other.yaml") == (
        1,
        "the gateway has reloaded its own config, which is not this file\n",
    )
