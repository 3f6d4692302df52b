"""The C++ files of the checkout in the working directory, and what they include."""

import re
import subprocess
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]')


def git(*arguments: str) -> list[str]:
    """Returns the lines that git prints. Raises CalledProcessError if it fails."""
    result = subprocess.run(["git", *arguments], check=True, capture_output=True, text=True)
    return result.stdout.splitlines()


def cpp_files() -> list[str]:
    paths = git("ls-files", "--cached", "--others", "--exclude-standard", "*.cc", "*.h")
    return sorted({path for path in paths if Path(path).exists()})


def lines_of(path: str) -> list[str]:
    return Path(path).read_text(encoding="utf-8").splitlines()


def included_by(line: str) -> str | None:
    match = INCLUDE.match(line)
    return match[1] if match else None
