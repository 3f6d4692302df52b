import contextlib
import itertools
import subprocess
import sys

import pytest

pytest.register_assert_rewrite("harness")

from harness.bodies import MODEL  # noqa: E402
from harness.certificates import Authority  # noqa: E402
from harness.collector import Collector  # noqa: E402
from harness.engines import (  # noqa: E402
    PROVIDER_KEY,
    LlamaServer,
    Provider,
    Simulator,
    find_llama_server,
)
from harness.fake_endpoint import FakeEndpoint, FakePagedEngine  # noqa: E402
from harness.gateway import Gateway, configuration  # noqa: E402
from harness.machine import Machine  # noqa: E402
from harness.nghttpx import Nghttpx  # noqa: E402
from harness.programs import ROOT  # noqa: E402
from harness.redis import Redis  # noqa: E402
from harness.targets import Target  # noqa: E402

pytest_plugins = ["harness.browser", "harness.translation.fixtures"]

PASSED = pytest.StashKey[bool]()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call":
        item.stash[PASSED] = report.passed
    return report


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def launch(cleanup):
    """Waits until a server is ready. It is stopped after the test, and a failure shows its log."""

    def launch(server):
        cleanup.callback(lambda: print(f"--- {type(server).__name__}\n{server.log()}"))
        cleanup.callback(server.stop)
        server.wait_ready()
        return server

    return launch


@pytest.fixture
def after_a_pass(request, cleanup):
    """Defers a check to the test's end. After a failure it would only repeat the news."""

    def after_a_pass(check):
        cleanup.callback(lambda: check() if request.node.stash.get(PASSED, False) else None)

    return after_a_pass


@pytest.fixture
def watch(cleanup, after_a_pass):
    """Closes a fake endpoint after the test. A request that the test did not take fails it."""

    def watch(fake):
        def check_nothing_else_came():
            assert fake.untaken() == []

        cleanup.callback(fake.close)
        after_a_pass(check_nothing_else_came)
        return fake

    return watch


@pytest.fixture
def new_fake(watch):
    return lambda host="127.0.0.1", port=0: watch(FakeEndpoint(host, port))


@pytest.fixture
def new_paged(watch):
    """Starts a fake vLLM or SGLang."""
    return lambda *arguments, **settings: watch(FakePagedEngine(*arguments, **settings))


@pytest.fixture
def fake(new_fake):
    return new_fake()


@pytest.fixture
def collector(cleanup):
    collector = Collector()
    cleanup.callback(collector.close)
    return collector


@pytest.fixture
def start(tmp_path, launch, cleanup, after_a_pass):
    """Starts a gateway with a `configuration`. After the test it is stopped and audited."""
    numbers = itertools.count()

    def start(*urls, env=None, launcher=(), **settings):
        folder = tmp_path / f"gateway-{next(numbers)}"
        gateway = launch(Gateway(folder, configuration(*urls, **settings), env, launcher))
        cleanup.callback(gateway.hang_up)
        after_a_pass(gateway.stop_and_audit)
        return gateway

    return start


@pytest.fixture
def machine(tmp_path):
    """Start a gateway with `env=machine.env` to put it on this one."""
    return Machine(tmp_path / "faults")


@pytest.fixture
def start_doomed(tmp_path, launch, cleanup):
    """As `start`, for a gateway that will not stop cleanly. It writes `tmp_path / "journal"`."""
    numbers = itertools.count()

    def start_doomed(*urls, env=None, journal=None, **settings):
        journal = {"dir": str(tmp_path / "journal"), **(journal or {})}
        config = configuration(*urls, journal=journal, **settings)
        gateway = launch(Gateway(tmp_path / f"doomed-{next(numbers)}", config, env))
        cleanup.callback(gateway.hang_up)
        return gateway

    return start_doomed


@pytest.fixture
def gateway(start, fake):
    """A gateway with default settings, in front of `fake`."""
    return start(fake.url)


@pytest.fixture
def always(start, fake):
    """A gateway in `mode: always`, in front of `fake`."""
    return start(fake.url, route={"prewarm": {"mode": "always"}})


@pytest.fixture
def sim(tmp_path, launch):
    return launch(Simulator(tmp_path / "sim.log"))


@pytest.fixture
def start_sim(tmp_path, launch):
    """Starts a quick simulator with these flags."""
    numbers = itertools.count()
    return lambda *flags: launch(
        Simulator(tmp_path / f"sim-{next(numbers)}.log", "--step-time", "1ms", *flags)
    )


@pytest.fixture
def out(tmp_path):
    """A folder for a trial to make."""
    return tmp_path / "trial"


@pytest.fixture
def engine(tmp_path, launch):
    """Starts the simulator as "vllm" or "sglang"."""
    numbers = itertools.count()

    def engine(kind, *flags, model=MODEL, port=0):
        log_path = tmp_path / f"{kind}-{next(numbers)}.log"
        return launch(Simulator(log_path, "--engine", kind, "--model", model, *flags, port=port))

    return engine


@pytest.fixture
def provider(tmp_path, launch):
    numbers = itertools.count()

    def provider(name, *flags):
        log_path = tmp_path / f"{name}-{next(numbers)}.log"
        return launch(Provider(log_path, name, "--step-time", "1ms", *flags))

    return provider


@pytest.fixture
def start_hosted(start):
    """A gateway that has the key of these simulated providers, and sends them every model."""

    def start_hosted(*providers, prewarm=None, env=None, **settings):
        endpoints = [
            {"name": f"e{at}", "url": sim.url, "engine": sim.name, "api_key_env": "PROVIDER_KEY"}
            for at, sim in enumerate(providers)
        ]
        route = {"model": "*", "endpoints": [e["name"] for e in endpoints], "prewarm": prewarm}
        env = {"PROVIDER_KEY": PROVIDER_KEY, "SPDLOG_LEVEL": "trace", **(env or {})}
        return start(endpoints=endpoints, routes=[route], env=env, **settings)

    return start_hosted


@pytest.fixture(scope="session")
def ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("tls") / "ours")


@pytest.fixture(scope="session")
def other_ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("tls") / "theirs")


@pytest.fixture(scope="session")
def identity(ca):
    return ca.issue("127.0.0.1", "localhost", "engine.test")


@pytest.fixture
def behind_nghttpx(tmp_path, launch, identity):
    numbers = itertools.count()

    def behind_nghttpx(endpoint, *flags, presents=identity):
        log_path = tmp_path / f"nghttpx-{next(numbers)}.log"
        return launch(Nghttpx(log_path, endpoint.address, presents, *flags))

    return behind_nghttpx


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "tiny.gguf"
    subprocess.run([sys.executable, ROOT / "tools/tiny_gguf.py", path], check=True)
    return path


@pytest.fixture
def start_llama(request, tmp_path, launch):
    program = find_llama_server()
    model = request.getfixturevalue("tiny_model")
    numbers = itertools.count()
    return lambda *flags: launch(
        LlamaServer(program, model, flags, tmp_path / f"llama-{next(numbers)}.log")
    )


@pytest.fixture
def llama(start_llama):
    """llama-server with its default slots and cache."""
    return start_llama("-c", "65536")


@pytest.fixture
def llama_that_can_copy(start_llama, tmp_path):
    slots = tmp_path / "slots"
    slots.mkdir()
    return start_llama("-np", "8", "--no-kv-unified", "--slot-save-path", slots, "-c", "65536")


@pytest.fixture
def start_redis(tmp_path, launch):
    numbers = itertools.count()
    return lambda *flags, **settings: launch(
        Redis(tmp_path / f"redis-{next(numbers)}.log", *flags, **settings)
    )


@pytest.fixture
def redis(start_redis):
    return start_redis()


@pytest.fixture
def start_target(request, engine, provider):
    """A new `Target`. The flags are the simulator's, or llama-server's."""

    def start_target(kind, *flags):
        if kind == "llama.cpp":
            server = request.getfixturevalue("start_llama")("-c", "65536", "-lv", "4", *flags)
        elif kind in ("generic", "vllm", "sglang"):
            server = engine(kind, "--step-time", "1ms", *flags)
        else:
            server = provider("anthropic" if kind == "anthropic" else "openai", *flags)
        return Target(kind, server)

    return start_target
