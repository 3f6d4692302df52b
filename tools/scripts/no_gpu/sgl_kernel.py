"""SGLang imports its GPU kernels even where it runs none. This stands in for them."""

from collections.abc import Callable
from typing import NoReturn


def __getattr__(name: str) -> Callable[..., NoReturn]:
    if name.startswith("__"):
        raise AttributeError(name)

    def missing(*_arguments: object, **_settings: object) -> NoReturn:
        raise RuntimeError(f"sgl_kernel.{name} needs a GPU")

    return missing
