"""The example configs, the JSON Schema, and files as people save them."""

import json
import re

import jsonschema_rs
import pytest
import yaml

from harness import provider_bodies
from harness.bodies import CHAT, PRIVATE, sharer
from harness.engines import PROVIDER_KEY
from harness.programs import ROOT, warmgate

SCHEMA = json.loads((ROOT / "config/warmgate.schema.json").read_text())
EXAMPLES = ROOT / "config/examples"
SHIPPED = [*EXAMPLES.glob("*.yaml"), *ROOT.glob("tools/packaging/*/warmgate.yaml")]
RELEASED = ROOT.glob("tests/config/released/*.yaml")


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs `check --json` on a text, with every variable that it names set."""

    def check(text):
        for name in re.findall(r"_env\W+(\w+)", text):
            monkeypatch.setenv(name, f"a-value-for-{name}=1")
        (tmp_path / "c.yaml").write_bytes(text.encode())
        return json.loads(warmgate("check", "-c", "c.yaml", "--json", cwd=tmp_path).stdout)

    return check


@pytest.mark.parametrize(
    "path", sorted(SHIPPED), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_shipped_config_is_valid_and_fits_the_schema(check, path):
    report = check(path.read_text())
    assert (report["problems"], report["warnings"]) == ([], [])
    jsonschema_rs.validate(SCHEMA, yaml.safe_load(path.read_text()))


@pytest.mark.parametrize("path", sorted(RELEASED), ids=lambda path: path.name)
def test_a_config_of_an_earlier_release_still_loads(check, path):
    report = check(path.read_text())
    assert (report["problems"], report["warnings"]) == ([], [])


def serve_example(start, name, engines):
    """A gateway with an example's config, in which only the addresses are others."""
    config = yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())
    for endpoint, engine in zip(config["endpoints"], engines, strict=True):
        endpoint["url"] = engine.url
    env = {"APP_KEY": PRIVATE, "OPENAI_API_KEY": PROVIDER_KEY, "ANTHROPIC_API_KEY": PROVIDER_KEY}
    return start(env=env, **config)


def assert_a_second_call_hits_the_cache(gateway, body_of, path=CHAT):
    headers = {"Authorization": f"Bearer {PRIVATE}", **provider_bodies.VERSION}
    ends = [gateway.journal.ended(gateway.send(body_of(label), path, headers)) for label in "ab"]
    assert [end["terminal"] for end in ends] == ["ok", "ok"]
    assert ends[1]["usage"]["cache_read_tokens"] > 1000


@pytest.mark.parametrize("name", ["vllm", "sglang"])
def test_a_fleets_example_serves_simulated_engines(start, engine, name):
    gateway = serve_example(start, name, [engine(name, "--step-time", "1ms") for _ in range(2)])
    assert_a_second_call_hits_the_cache(gateway, lambda label: sharer(label, stream=True))


def test_the_llama_cpp_example_serves_llama_server(start, llama):
    gateway = serve_example(start, "llama-cpp", [llama])
    assert_a_second_call_hits_the_cache(
        gateway, lambda label: sharer(label, "x" * 1200, max_tokens=1)
    )


def test_the_openai_example_serves_the_simulated_provider(start, provider):
    gateway = serve_example(start, "openai", [provider("openai")])
    model = provider_bodies.GPT_ANY_PREFIX
    assert_a_second_call_hits_the_cache(
        gateway, lambda label: sharer(label, model=model, stream=True)
    )


def test_the_anthropic_example_serves_the_simulated_provider(start, provider):
    gateway = serve_example(start, "anthropic", [provider("anthropic")])
    assert_a_second_call_hits_the_cache(gateway, provider_bodies.marked, provider_bodies.MESSAGES)


def places_in(schema, wrap=lambda value: value, path=""):
    """Each part of the schema, its path, and a function that puts a value there in a config."""
    yield path, schema, wrap
    for name, inner in schema.get("properties", {}).items():
        yield from places_in(inner, lambda v, n=name: wrap({n: v}), f"{path}.{name}".lstrip("."))
    if "items" in schema:
        yield from places_in(schema["items"], lambda value: wrap([value]), f"{path}[]")
    if isinstance(inner := schema.get("additionalProperties"), dict):
        yield from places_in(inner, lambda value: wrap({"*": value}), f'{path}."*"')


def test_the_schema_has_the_loaders_keys_choices_and_bounds(check):
    def complaints(path, wrap, value):
        problems = (problem["text"] for problem in check(json.dumps(wrap(value)))["problems"])
        return "\n".join(p for p in problems if re.match(rf"\S+ {re.escape(path)}(?![\w.\[])", p))

    def listed(text):
        return set(re.search("expected (?:one of )?(.*)", text)[1].split(", "))

    for path, schema, wrap in places_in(SCHEMA):
        if "properties" in schema:
            said = complaints(path, wrap, {"zzzzzzzz": 1}) if path else None
            said = said or "\n".join(p["text"] for p in check("zzzzzzzz: 1")["problems"])
            assert listed(said) == set(schema["properties"]), path
            # Of several ways to give a thing, the loader asks for the usual one.
            [usual, *_] = schema.get("oneOf") or schema.get("anyOf") or [{}]
            required = schema.get("required", []) + usual.get("required", [])
            assert set(re.findall(r'key "(\w+)" is missing', said)) == set(required)
        elif True not in schema.get("enum", [True]):
            assert listed(complaints(path, wrap, "zzzzzzzz")) == {*schema["enum"]} - {False}, path
        elif "maximum" in schema:
            bounds = re.search(r"from (\S+) to ([\d.]+)", complaints(path, wrap, "zz")).groups()
            assert [*map(float, bounds)] == [schema["minimum"], schema["maximum"]], path


def test_the_schema_refuses_what_an_editor_should_mark():
    validator = jsonschema_rs.validator_for(SCHEMA)
    good = yaml.safe_load((EXAMPLES / "llama-cpp.yaml").read_text())
    assert validator.is_valid(good | {"drain": 0, "x-anchors": [1], "limits": None})
    for mistake in ({"wokers": 2}, {"drain": 30}, {"listen": "host"}, {"routes": [{"model": "m"}]}):
        assert not validator.is_valid(good | mistake), mistake


CLEAN = """\
drain: 30s
journal: {compress: true}
limits: {max_body: 64000000}
endpoints:
  - name: a
    url: http://127.0.0.1:8000
    engine: vllm
    max_in_flight: 8
routes:
  - model: "*"
    endpoints: [a]
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("drain", "\ufeffdrain"),
        ("\n", "\r\n"),
        ("\n", "\n \n\n"),
        ("30s", "30 s"),
        ("64000000", "64MB"),
        ("true", "True"),
        ("vllm", "vLLM"),
        (": 8\n", ': "8"\n'),
    ],
)
def test_a_config_as_people_save_it_reads_as_a_clean_one(check, old, new):
    saved, clean = check(CLEAN.replace(old, new)), check(CLEAN)
    assert clean["valid"]
    assert saved | {"digest": ""} == clean | {"digest": ""}


@pytest.mark.parametrize(
    ("old", "new", "cause", "fix"),
    [
        ("    url", "\turl", "a tab", "spaces"),
        ("30s", "30", "unit", "30s"),
        ('"*"', "\u201c*\u201d", "a curly quote", "straight"),
        ("http://", "", "scheme", "http://"),
    ],
)
def test_what_is_ambiguous_gets_its_cause_and_its_fix(check, old, new, cause, fix):
    [problem] = check(CLEAN.replace(old, new))["problems"]
    assert cause in problem["text"]
    assert fix in problem["text"]


def test_a_pinned_file_may_have_a_bom_and_crlf(check, tmp_path):
    body = json.dumps(sharer("pinned"), indent=2).replace("\n", "\r\n")
    (tmp_path / "pin.json").write_bytes(f"\ufeff{body}\r\n".encode())
    assert check(CLEAN + "    pinned: [pin.json]\n")["problems"] == []


def test_the_environment_moves_only_the_default_journal(check, monkeypatch):
    monkeypatch.setenv("WARMGATE_JOURNAL_DIR", "/state/journal")
    assert check(CLEAN)["journal"] == "/state/journal"
    assert check(CLEAN.replace("compress: true", "dir: own"))["journal"] == "own"


@pytest.mark.parametrize(
    ("added", "said"),
    [
        ("admin: {token_env: A, read_token_env: A}", "the same token as token_env"),
        ("admin: {token_env: A}\nkeys: [{name: k, key_env: A}]", "also a token of the admin port"),
        ('admin: {token_env: "${A}"}', "write the variable's name alone"),
        ('tracing: {url: "http://127.0.0.1:4317"}', "OTLP over HTTP has 4318"),
        ('tracing: {url: "http://127.0.0.1:4318", sample: 10%}', "from 0 to 1, such as 0.5"),
    ],
)
def test_a_likely_slip_gets_advice(check, added, said):
    assert said in str(check(CLEAN + added))
