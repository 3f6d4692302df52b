"""What is installed: the package, the man page, completion, the service and the manifests."""

import os
import pty
import re
import select
import subprocess

import kubernetes_validate
import pytest
import yaml

from harness.programs import ROOT, WARMGATE, find_program, run, skip_unless_in_ci, warmgate
from harness.waiting import DEADLINE_S

PACKAGING = ROOT / "tools/packaging"


def output_of(*command, **settings):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **settings)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def commands_under(*path):
    """Each command with its --help."""
    text = warmgate(*path, "--help").stdout
    yield path, text
    listing = re.search(r"^Subcommands:\n(.*?)\n\n", text, re.M | re.S)
    for name in re.findall(r"^  (\w+)", listing[1] if listing else "", re.M):
        yield from commands_under(*path, name)


def test_every_help_has_an_example_and_the_man_page_has_every_flag():
    source = warmgate("man").stdout.encode()
    lint = run("mandoc", "mandoc", "-T", "lint", "-W", "error", stdin=source)
    assert (lint.returncode, lint.stdout) == (0, b"")
    page = run("mandoc", "mandoc", "-T", "ascii", "-O", "width=300", stdin=source).stdout.decode()
    sections = re.split(r"\n   (?=warmgate )", re.sub(".\b", "", page))
    helps = dict(commands_under())
    assert {("serve",), ("journal", "show"), ("trial", "sweep")} <= set(helps)
    for path, text in helps.items():
        assert " ".join(["Example:\n  warmgate", *path]) in text
        if "Subcommands:" not in text:
            [section] = [s for s in sections if s.startswith(f"warmgate {' '.join(path)}\n")]
            flags = set(re.findall(r"^ +(?:-\w,)?(--[\w-]+)", text, re.M)) - {"--help"}
            assert flags <= set(re.findall(r"--[\w-]+", section)), path


def test_version_gives_the_revision():
    found = re.fullmatch(
        r"warmgate [\d.]+ \(([0-9a-f]{12}|unknown)(-dirty)?\)\n", warmgate("--version").stdout
    )
    assert found
    if (ROOT / ".git").exists():
        assert output_of("git", "cat-file", "-t", found[1], cwd=ROOT) == "commit\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    log = output_of("cmake", "--install", WARMGATE.parent, "--prefix", prefix)
    (prefix / "log").write_text(log)
    return prefix


def test_an_install_stays_in_its_prefix_and_its_manuals_links_hold(prefix):
    installed = re.findall("Installing: (.*)", (prefix / "log").read_text())
    assert installed
    assert all(path.startswith(f"{prefix}/") for path in installed)
    assert output_of(prefix / "bin/warmgate", "--version") == warmgate("--version").stdout
    assert "warmgate serve" in output_of("gzip", "-dc", prefix / "share/man/man1/warmgate.1.gz")

    def anchors_in(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    pages = list((prefix / "share/doc/warmgate").rglob("*.md"))
    linked = set()
    for page in pages:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = (page.parent / target).resolve() if target else page
            assert path.exists(), f"{page.name} links to {target}"
            assert not anchor or anchor in anchors_in(path), f"{page.name}: {target}#{anchor}"
            linked |= {path} if page.name == "README.md" else set()
    assert {page.name for page in pages if page not in linked} == {"README.md"}


SHELLS = {
    "bash": (["--norc"], "source {}/share/bash-completion/completions/warmgate"),
    "zsh": (
        ["-f"],
        "fpath=({}/share/zsh/vendor-completions $fpath); autoload compinit; compinit -u",
    ),
    "fish": (["--no-config"], "source {}/share/fish/vendor_completions.d/warmgate.fish"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_commands_flags_and_files(prefix, shell, tmp_path, cleanup):
    flags, load = SHELLS[shell]
    program = find_program(shell, otherwise=f"no {shell}: Debian has that package")
    (tmp_path / "long-name.yaml").write_text("")
    try:
        ours, theirs = pty.openpty()
    except OSError:
        skip_unless_in_ci("no terminal can be made here: mount /dev/pts")
    cleanup.callback(os.close, ours)
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": tmp_path, "TERM": "dumb"}
    command = ["setsid", "--ctty", program, *flags, "-i"]
    process = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=env, cwd=tmp_path
    )
    cleanup.callback(process.wait)
    cleanup.callback(process.kill)
    os.close(theirs)

    def type_and_see(keys, wanted):
        os.write(ours, keys.encode())
        seen = b""
        while wanted.encode() not in seen:
            assert select.select([ours], [], [], DEADLINE_S)[0], seen
            seen += os.read(ours, 4096)

    type_and_see(f"{load.format(prefix)}; printf 'is %s\\n' ready\n", "is ready")
    type_and_see("warmgate chec\t--conf\tlong-\t\n", "long-name.yaml: the file has no settings")
    type_and_see("warmgate jour\tveri\t--hel\t\n", "Usage: warmgate journal verify")


def test_the_debian_package_has_its_service_config_and_dependencies(tmp_path):
    find_program("dpkg-shlibdeps", otherwise="no dpkg-shlibdeps: on Debian, install dpkg-dev")
    output_of("cpack", "--config", WARMGATE.parent / "CPackConfig.cmake", "-B", tmp_path)
    [package] = tmp_path.glob("warmgate_*.deb")
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    for name in ("adduser", "ca-certificates", "libc6", "libssl3", "libzmq5"):
        assert name in depends
    assert "-dev" not in depends
    listing = output_of("dpkg-deb", "--contents", package)
    modes = {line.split()[-1][1:]: line.split()[:2] for line in listing.splitlines()}
    assert modes["/usr/bin/warmgate"] == ["-rwxr-xr-x", "root/root"]
    assert modes["/etc/warmgate/environment"] == ["-rw-------", "root/root"]
    assert "/lib/systemd/system/warmgate.service" in modes
    in_etc = [path for path in modes if path.startswith("/etc/") and not path.endswith("/")]
    assert output_of("dpkg-deb", "--info", package, "conffiles").split() == in_etc


def test_systemd_reads_the_service_and_rates_it_well(tmp_path):
    unit = tmp_path / "warmgate.service"
    unit.write_text(
        (PACKAGING / "service/warmgate.service").read_text().replace("=warmgate ", f"={WARMGATE} ")
    )
    verdict = run("systemd", "systemd-analyze", "verify", "--man=no", unit)
    assert (verdict.returncode, b"warmgate.service" in verdict.stderr) == (0, False), verdict.stderr
    rating = run("systemd", "systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
    assert rating.returncode == 0, rating.stdout


def test_the_manifests_fit_kubernetes_and_the_config_that_they_mount():
    folder = PACKAGING / "kubernetes"
    files = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    objects = [each for file in files for each in yaml.safe_load_all((folder / file).read_text())]
    for each in objects:
        kubernetes_validate.validate(each, "1.33", strict=True)
    named = {(each["kind"], each["metadata"]["name"]): each.get("spec") for each in objects}
    config = yaml.safe_load((folder / "warmgate.yaml").read_text())
    pod = named["StatefulSet", "warmgate"]["template"]["spec"]
    [container] = pod["containers"]
    [claim] = named["StatefulSet", "warmgate"]["volumeClaimTemplates"]

    ports = {port["name"]: f"0.0.0.0:{port['containerPort']}" for port in container["ports"]}
    assert ports == {"http": config["listen"], "admin": config["admin"]["listen"]}
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert config["journal"]["dir"].startswith(mounts[claim["metadata"]["name"]] + "/")
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][1])
    assert pod["terminationGracePeriodSeconds"] > pause + int(config["drain"].removesuffix("s"))
    assert config["endpoints"][0]["url"] == "http://engines:8000"
    assert {("Service", "engines"), ("ServiceAccount", pod["serviceAccountName"])} <= named.keys()
