"""Etesian links large-scale weather patterns to extreme events."""

from importlib import import_module
from typing import Any

# Loaded on first use: every job and every graph build imports this package.
_PUBLIC = {
    "EOF": "api.estimators",
    "KMeans": "api.estimators",
    "SOM": "api.estimators",
    "Sammon": "api.estimators",
    "elbow": "api.estimators",
    "open_results": "api.folders",
    "percentile": "api.percentiles",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'etesian' has no attribute {name!r}")
    return getattr(import_module(f"etesian.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
