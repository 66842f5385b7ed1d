"""The events' times, values and missing masks, kept so that no later stage reads the field again."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from functools import lru_cache
from pathlib import Path

import numpy as np

from etesian.config.events import EventsNode
from etesian.data.sites import Sites
from etesian.data.times import Times
from etesian.errors import check_format
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.numerics.parallel import ordered_map
from etesian.storage.result_files import FORMAT

FILE = "record.npz"


def write_record(
    folder: Path,
    times: Times,
    sites: Sites,
    units: str,
    kind: str | None,
    node: EventsNode,
    blocks: Iterable[Exceedances],
) -> None:
    """An .npz archive, written block by block."""
    with zipfile.ZipFile(folder / FILE, "w", compresslevel=1) as archive:

        def put(name: str, values: np.ndarray) -> None:
            archive.compression = zipfile.ZIP_DEFLATED if name.startswith("missing") else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values, allow_pickle=False)

        counts = []
        for number, block in enumerate(blocks):
            counts.append(np.diff(block.offsets))
            for key in fields(block):
                put(f"{key.name}_{number}", getattr(block, key.name))
        index = {
            "format": np.array(FORMAT),
            "calendar": np.array(times.calendar),
            "units": np.array(units),
            "kind": np.array(kind or ""),
            "settings": np.array(node.model_dump_json()),
            "counts": np.concatenate(counts),
            "edges": np.cumsum([0, *map(len, counts)]),
        }
        for name, values in (index | times.arrays() | sites.arrays()).items():
            put(name, values)


class EventRecord:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        with np.load(self.path) as archive:
            check_format(self.path, int(archive.get("format", 1)), FORMAT)
            self.times, self.sites = (
                Times(archive["time"], str(archive["calendar"]), archive.get("spans")),
                Sites.from_arrays(archive),
            )
            self.units, self.counts, self.edges = str(archive["units"]), archive["counts"], archive["edges"]
            self.kind = str(archive.get("kind", "")) or None
            self.node = EventsNode.model_validate_json(str(archive["settings"]))
        self._recent = lru_cache(2)(self.block)

    def dense(self, sites: np.ndarray, target: np.ndarray, length: int) -> np.ndarray:
        """`Exceedances.on_steps` for a few ascending sites: observed, count and sum, each groups × sites."""
        block, found = np.searchsorted(self.edges, sites, side="right") - 1, []
        for number in np.unique(block).tolist():
            parts, own = self._recent(number).split(8), sites[block == number] - self.edges[number]
            for part in np.unique(own // 8):
                found.append(np.array(parts[part].on_steps(target, length))[..., own[own // 8 == part] % 8])
        return np.concatenate(found, axis=-1)

    def block(self, number: int) -> Exceedances:
        with np.load(self.path) as archive:
            return Exceedances(*(archive[f"{key.name}_{number}"] for key in fields(Exceedances)))

    def map[T](self, function: Callable[[slice, Exceedances], T], max_width: int | None = None) -> Iterator[T]:
        """Apply a function to each range of sites and its events, in threads."""

        def apply(number: int) -> list[T]:
            start, block, results = int(self.edges[number]), self.block(number), []
            for part in block.split(max_width) if max_width else [block]:
                results.append(function(slice(start, start + part.width), part))
                start += part.width
            return results

        for results in ordered_map(apply, range(len(self.edges) - 1)):
            yield from results
