"""Settings of where the work runs. They change no result, and so rerun nothing."""

from typing import Literal

from pydantic import Field

from etesian.config.base import Settings


class Cluster(Settings):
    scheduler: str | None = Field(
        None, min_length=1, description="A dask.distributed scheduler: `tcp://host:8786`, or its scheduler file."
    )
    downloads: Literal["login", "nodes"] = Field("login", description="Where downloads run under a cluster profile.")
