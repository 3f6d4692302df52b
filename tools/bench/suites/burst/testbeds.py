"""The real engines that trials run on. Each trial gets them with cold caches."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol

from lib.command import ROOT, BenchError, progress
from peers import llama, vllm_engine


class Engine(Protocol):
    @property
    def port(self) -> int: ...

    def prompt_tokens_computed(self) -> int: ...


# Takes a trial's folder, and whether llama-server is to have the flags for slot copies.
ColdEngines = Callable[[Path, bool], AbstractContextManager[Sequence[Engine]]]
# Takes a model or None for its own, the threads for each engine, and a folder for the whole run.
Testbed = Callable[[str | None, int, Path], AbstractContextManager[ColdEngines]]


def _write_tiny_model(folder: Path) -> Path:
    model = folder / "tiny.gguf"
    subprocess.run([sys.executable, ROOT / "tools/tiny_gguf.py", model], check=True)
    return model


@contextmanager
def _llamas(count: int, model: str | None, threads: int, folder: Path) -> Iterator[ColdEngines]:
    model_path = Path(model) if model else _write_tiny_model(folder)
    if not model_path.is_file():
        raise BenchError(f"--model names no file: {model}")

    @contextmanager
    def start(trial_folder: Path, can_copy: bool) -> Iterator[Sequence[Engine]]:
        with ExitStack() as stack:
            engines = []
            for number in range(count):
                # As on separate machines, none can read another's slot files.
                own_folder = trial_folder / f"llama-{number}"
                own_folder.mkdir()
                server = llama.serve(model_path, threads, own_folder, can_copy=can_copy)
                engines.append(stack.enter_context(server))
            yield engines

    yield start


def llamas(count: int) -> Testbed:
    return partial(_llamas, count)


@contextmanager
def vllm(model: str | None, threads: int, folder: Path) -> Iterator[ColdEngines]:
    """One process serves every trial, since it takes longer to start than a trial does."""
    progress("starting vLLM")
    with vllm_engine.serve(model, threads, folder) as engine:

        @contextmanager
        def emptied(_trial_folder: Path, _can_copy: bool) -> Iterator[Sequence[Engine]]:
            engine.empty_cache()
            yield [engine]

        yield emptied
