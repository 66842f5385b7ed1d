"""Etesian links large-scale weather patterns to extreme events."""

from importlib import import_module
from typing import Any

# Loaded on first use: every job and every graph build imports this package.
_MODULES = {
    "analyses": "classify extract_features find_events find_regions forecast leaderboard link return_levels",
    "climate": "agreement analogues compare",
    "estimators": "EOF KMeans SOM Sammon elbow",
    "fields": "field",
    "folders": "open_results",
    "loading": "load",
    "outlooks": "ensemble outlook",
    "percentiles": "percentile",
    "workflow": "run",
}
_PUBLIC = {name: f"api.{module}" for module, names in _MODULES.items() for name in names.split()}
_PUBLIC["StudyError"] = "errors"
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("etesian")
    if name not in _PUBLIC:
        raise AttributeError(f"module 'etesian' has no attribute {name!r}")
    return getattr(import_module(f"etesian.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
