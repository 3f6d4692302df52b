"""Seeded text that looks like what a coding agent reads and writes."""

from collections.abc import Callable
from random import Random

NOUNS = ("cache", "invoice", "worker", "schema", "socket", "report", "account", "queue", "index")
VERBS = ("reads", "retries", "validates", "drops", "rebuilds", "locks", "exports", "merges")
CLAUSES = (
    "when the deadline passes",
    "before the next release",
    "unless a test fails",
    "as soon as the service starts",
    "only if the user agrees",
    "while the old copy is still in use",
)
NON_ASCII = ("naïve café", "Größe → 10 µs", "設定を確認", "проверка", "✅ done 🚀")


def sentence(rng: Random) -> str:
    """ASCII, with nothing that JSON escapes."""
    subject, thing, folder, name = rng.sample(NOUNS, 4)
    source = f" (see src/{folder}/{name}.py:{rng.randrange(900)})" if rng.random() < 0.4 else ""
    return f"The {subject} {rng.choice(VERBS)} each {thing} {rng.choice(CLAUSES)}{source}. "


def remark(rng: Random) -> str:
    return sentence(rng) + rng.choices(["", "\n\n", f'"{rng.choice(NON_ASCII)}" '], [6, 3, 1])[0]


def code(rng: Random) -> str:
    name, field = rng.sample(NOUNS, 2)
    note = f"  # {rng.choice(NON_ASCII)}" if rng.random() < 0.1 else ""
    return (
        f"def load_{name}_{rng.randrange(1000)}(row, limit={rng.randrange(100)}):{note}\n"
        f'    if row["{field}"] > limit:\n'
        f'        log.warning("{name} skipped: %s\\n", row)\n'
        f"    return row.{name}\n\n"
    )


def text(rng: Random, length: int, piece: Callable[[Random], str] = sentence) -> str:
    """Exactly this many characters."""
    result = ""
    while len(result) < length:
        result += piece(rng)
    return result[:length]
