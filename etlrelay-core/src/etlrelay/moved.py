"""The ETLRelay 1.0 import paths of classes that live in plugins."""

from collections.abc import Callable
from importlib import import_module

from etlrelay.installed import install_hint


def forward(module: str, **packages: str) -> Callable[[str], object]:
    """A `__getattr__` for `module` that fetches each named class from its plugin's package."""

    def __getattr__(name: str) -> object:  # noqa: N807
        if name not in packages:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        package = packages[name]
        try:
            return getattr(import_module(package), name)
        except ModuleNotFoundError as error:
            if error.name != package:
                raise
            hint = install_hint(package.replace("_", "-"))
            raise ImportError(f"{module}.{name} {hint}", name=package) from None

    return __getattr__
