"""The manual's commands and configs, as they stand on its pages.

A page's `sh` blocks run in order, in a network of their own where the usual ports are free.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

from harness.agents import own_network
from harness.bodies import sharer
from harness.engines import find_llama_server
from harness.programs import ROOT, WARMGATE, find_program, run, warmgate
from harness.wire import encode

PAGES = {path.stem: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}

NOT_RUN_HERE = {
    "tools/run|tools/test": ".ci/run runs them, the second with sanitizers",
    "tools/package|sudo apt install": "tools/check-long clean-root runs them",
    "tools/bench/|tools/check-long": "they take hours",
    "sudo systemctl|docker|kubectl": "they need a whole machine or a cluster",
    "vllm serve|python -m sglang": "they need a GPU, so the simulator stands in",
    "ollama serve": "test_real_engines.py runs it",
    "export (ANTHROPIC|CLAUDE)|claude |WARMGATE_KEY=": "test_recipes.py runs them",
    "ctest|~/.cache/warmgate/venv/bin/pytest": "they would run these tests",
}

SIM = "warmgate sim --step-time 1ms --prefill-rate 1000000"
SERVE = "warmgate serve -c warmgate.yaml"
# What a page takes to be running already. Its first whole config is in warmgate.yaml.
BEFORE = {
    "README": [SIM],
    "acceptance": [SIM, SERVE],
    "auditing": ["cp -r $ROOT/tests/journal/version-1 journal"],
    "warming": [f"{SIM} --engine vllm --model m", SERVE],
    "ollama": [f"{SIM} --listen 127.0.0.1:11434"],
    "split": [
        *(f"{SIM} --engine vllm --role both --listen 127.0.0.1:{port}" for port in (8000, 8001)),
        SERVE,
    ],
    "vllm": [f"{SIM} --engine vllm"],
}
ASK = """curl http://127.0.0.1:8080/v1/completions --json '{"model": "sim", "prompt": "Hi"}'"""
AFTER = {
    "README": [ASK, "curl http://127.0.0.1:8081/"],
    "console": [ASK, "curl http://127.0.0.1:8081/"],
    "llama-cpp": [ASK.replace("}", ', "max_tokens": 1}')],
    "vllm": [ASK],
}

PRELUDE = r"""
set -ex -o pipefail
python3 -c 'import fcntl, socket, struct
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))'  # Loopback is up.
curl() { command curl --fail --no-progress-meter "$@"; }
declare -A servers
stop() { kill "${servers[$1]}"; wait "${servers[$1]}"; }
# serve PORT PAGE COMMAND: takes the place of the server on that port, and waits until it is ready.
serve() {
  [[ -z ${servers[$1]} ]] || stop "$1"
  eval "exec $3" &
  servers[$1]=$!
  until curl -s -o /dev/null "http://127.0.0.1:$1/$2"; do kill -0 $!; sleep 0.05; done
}
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S)


def commands_on(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if not any(re.match(start, line) for start in NOT_RUN_HERE)]


def as_script_line(command):
    """A command that would keep its terminal goes into the background."""
    command = command.removesuffix(" &")
    if re.match(r"\S*warmgate (serve|demo --serve)", command):
        return f"serve 8080 readyz {shlex.quote(command)}"
    if re.match("warmgate sim|llama-server", command):
        port = re.search(r"(?:--listen \S+:|--port )(\d+)", command)
        return f"serve {port[1] if port else 8000} v1/models {shlex.quote(command)}"
    if re.match("warmgate trial (run|sweep)", command):
        # A busy machine must not fail it.
        patient = re.sub(r"(--ttft|--tpot) \S+", r"\1 1m", command) + " --max-lag 1m"
        return patient + (" --max-rate 4" if "sweep" in command else "")
    return f"{command} --no-follow" if "journal tail" in command else command


def whole_config(page):
    page = "fleet" if page == "warming" else page  # It drains one of that page's engines.
    whole = [block for block in blocks(page, "yaml") if re.search("^routes:", block, re.M)]
    return next(block for block in [*whole, blocks("configuration", "yaml")[0]] if "url" in block)


@pytest.mark.parametrize("page", sorted(page for page in PAGES if commands_on(page)))
def test_a_pages_commands_run(page, tmp_path, request):
    for program in ("curl", "jq"):
        find_program(program, otherwise=f"no {program}: Debian has that package")
    folders = [WARMGATE.parent, "/usr/bin", "/bin"]
    if page == "llama-cpp":
        folders.append(os.path.dirname(find_llama_server()))
        (tmp_path / "MODEL.gguf").symlink_to(request.getfixturevalue("tiny_model"))
    if page == "install":
        folders.append(os.path.dirname(shutil.which("cmake")))
    (tmp_path / "build").symlink_to(WARMGATE.parent)
    (tmp_path / "warmgate.yaml").write_text(whole_config(page))
    (tmp_path / "request.json").write_bytes(encode(sharer("pinned")))

    commands = [*BEFORE.get(page, []), *commands_on(page), *AFTER.get(page, [])]
    stop_all = 'for port in "${!servers[@]}"; do stop "$port"; done'
    script = "\n".join(
        [PRELUDE.replace("python3", sys.executable), *map(as_script_line, commands), stop_all]
    )
    env = {"PATH": ":".join(map(str, folders)), "HOME": tmp_path, "TMPDIR": tmp_path, "ROOT": ROOT}
    result = subprocess.run(
        [*own_network(), "bash", "-c", script],
        cwd=tmp_path,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout[-6000:]


def test_the_sdk_lines_reach_a_gateway(start, start_sim, monkeypatch):
    gateway = start(start_sim("--engine", "vllm", "--model", "m").url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    made = {}
    exec(blocks("calling", "python")[0].replace("8080", str(gateway.address[1])), made)
    for client in (made["gpt"], made["claude"]):
        assert [model.id for model in client.models.list()] == ["m"]
        client.close()


SNIPPETS = [(page, block) for page in sorted(PAGES) for block in blocks(page, "yaml")]


@pytest.mark.parametrize(("page", "snippet"), SNIPPETS, ids=[page for page, _ in SNIPPETS])
def test_a_config_on_a_page_is_valid(page, snippet, tmp_path, identity, monkeypatch):
    if "scrape_configs" in snippet:
        (tmp_path / "c.yaml").write_text(snippet.replace("/usr/share/doc/warmgate", str(ROOT)))
        result = run("prometheus", "promtool", "check", "config", tmp_path / "c.yaml")
        assert b"12 rules found" in result.stdout, result.stdout + result.stderr
        return

    # What a snippet leaves out is filled in.
    config = yaml.safe_load(snippet)
    route = {key: config.pop(key) for key in ("prewarm",) if key in config}
    config.setdefault(
        "endpoints",
        [{"name": name, "url": f"http://{name}"} for name in ("gpu-a", "gpu-b", "cloud")],
    )
    names = [endpoint["name"] for endpoint in config["endpoints"]]
    config.setdefault("routes", [{"model": "*", "endpoints": names, **route}])
    for name in re.findall(r"_env: (\w+)", snippet):
        monkeypatch.setenv(name, f"a-long-value-for-{name}")
    for name in re.findall(r"\S+\.(?:pem|key)\b", snippet):
        shutil.copy(identity.key if "key" in name else identity.cert, tmp_path / name)
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    result = warmgate("check", "-c", tmp_path / "c.yaml")
    assert result.returncode == 0, result.stderr
