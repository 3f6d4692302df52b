"""Who may use the admin port."""

import pytest

from harness.bodies import PRIVATE, sharer
from harness.client import ask, get
from harness.errors import assert_error
from harness.programs import warmgate

TOKENS = {"ADMIN_TOKEN": f"{PRIVATE}-all", "READ_TOKEN": f"{PRIVATE}-read"}
CHANGES = [
    ("POST", "/reload"),
    ("POST", "/prewarm"),
    ("DELETE", "/prewarm"),
    ("POST", "/endpoints/e0/drain"),
    ("POST", "/endpoints/e0/resume"),
]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def guarded(start, fake):
    admin = {"listen": "127.0.0.1:0", "token_env": "ADMIN_TOKEN", "read_token_env": "READ_TOKEN"}
    return start(fake.url, admin=admin, env={**TOKENS, "SPDLOG_LEVEL": "trace"})


def test_it_does_not_start_off_loopback_without_a_token(fake, tmp_path):
    result = warmgate("serve", "--endpoint", fake.url, "--admin", "0.0.0.0:0", cwd=tmp_path)
    assert result.returncode == 2
    assert "admin.token_env" in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "headers", [{}, bearer(""), bearer(PRIVATE), bearer(f"{PRIVATE}-all2"), {"Authorization": "x"}]
)
def test_a_missing_or_wrong_token_gets_only_the_probes(guarded, headers):
    for method, path in [("GET", "/v1/load"), ("GET", "/metrics"), *CHANGES]:
        response = ask(guarded.admin, method, path, headers)
        assert PRIVATE not in assert_error(response, 401, "unauthorized")
        assert response.headers["www-authenticate"] == "Bearer"
    assert get(guarded.admin, "/healthz", headers).status == 200


def test_the_read_token_only_reads(guarded):
    for token in TOKENS.values():
        assert get(guarded.admin, "/metrics", bearer(token)).status == 200
    for method, path in CHANGES:
        response = ask(guarded.admin, method, path, bearer(TOKENS["READ_TOKEN"]))
        assert_error(response, 403, "forbidden")
    statuses = [
        ask(guarded.admin, *change, bearer(TOKENS["ADMIN_TOKEN"])).status for change in CHANGES
    ]
    assert statuses == [200, 400, 200, 200, 200]


def test_a_body_is_kept_warm_only_with_the_token_which_stays_here(guarded, fake):
    assert_error(guarded.pin(sharer("refused")), 401, "unauthorized")
    assert_error(guarded.pin(sharer("refused"), bearer(TOKENS["READ_TOKEN"])), 403, "forbidden")
    assert guarded.pin(sharer("kept"), bearer(TOKENS["ADMIN_TOKEN"])).status == 202
    prewarm = fake.take_prewarm()
    assert b"<kept>" in prewarm.body
    assert PRIVATE not in str(prewarm.headers)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "203.0.113.5"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Origin": "http://page.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    ],
)
def test_a_web_page_cannot_reach_it(gateway, headers):
    assert_error(get(gateway.admin, "/v1/load", headers), 403, "forbidden")
    assert_error(ask(gateway.admin, "POST", "/reload", headers), 403, "forbidden")
    assert "reloaded" not in gateway.log()


@pytest.mark.parametrize("host", ["localhost:9000", "[::1]:9000", "Admin.Internal"])
def test_its_own_names_and_origin_are_served(start, fake, host):
    gateway = start(fake.url, admin={"listen": "127.0.0.1:0", "hosts": ["admin.internal"]})
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert ask(gateway.admin, "POST", "/reload", headers).status == 200


def test_reading_does_not_reload(gateway):
    assert_error(get(gateway.admin, "/reload"), 404, "not_found")
