"""Forecasts made from a record, the ways in which files hold them, and a stand-in for ECMWF's open data."""

import json
from functools import cache
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import eccodes
import numpy as np
import pandas as pd
import xarray as xr

import etesian
from support.helpers import synthetic
from support.servers import serving

PRESSURE = synthetic(noise=1, end=2006, area={"north": 55, "south": 40, "west": -14, "east": 14})
WIND = PRESSURE | {"variable": "wind_speed", "shape": [3, 4]}


@cache
def record(name):
    return (
        etesian.field(**{"mslp": PRESSURE, "wind": WIND}[name]).data.compute().drop_vars("time_span", errors="ignore")
    )


def perfect(data, starts, leads, members=3):
    """Each member is the record itself. Leads are in hours."""
    starts, leads = pd.DatetimeIndex(starts).rename("start"), pd.to_timedelta(list(leads), "h")
    valid = xr.DataArray(starts.values[:, None] + leads.values, {"start": starts, "lead": leads}, ("start", "lead"))
    return data.sel(time=valid).drop_vars("time").expand_dims(member=np.arange(members), axis=1).copy()


def mixed(data, starts, leads, members=3, seed=0):
    """Each member is the record of some other days, so that no two starts, leads or members are alike."""
    forecast = perfect(data, starts, leads, members)
    days = np.random.default_rng(seed).integers(len(data), size=forecast.shape[:3])
    return forecast.copy(data=data.values[days])


def as_cfgrib(forecast, name="msl"):
    dataset = forecast.rename(start="time", lead="step", member="number", lat="latitude", lon="longitude").to_dataset(
        name=name
    )
    dataset.time.attrs["standard_name"], dataset.step.attrs["standard_name"] = (
        "forecast_reference_time",
        "forecast_period",
    )
    dataset[name].attrs = {"units": forecast.units}
    return (
        dataset.assign_coords(valid_time=dataset.time + dataset.step)
        .transpose("number", ...)
        .isel(latitude=slice(None, None, -1))
    )


def message(values, lat, lon, start, lead, member=None, sample="regular_ll_sfc_grib2", **keys):
    """From values with ascending latitudes. Member 0 is the control run."""
    handle = eccodes.codes_grib_new_from_samples(sample)
    settings = {} if member is None else {"productDefinitionTemplateNumber": 1, "number": int(member)}
    settings |= {
        "Ni": len(lon),
        "Nj": len(lat),
        "latitudeOfFirstGridPointInDegrees": float(lat[-1]),
        "latitudeOfLastGridPointInDegrees": float(lat[0]),
        "longitudeOfFirstGridPointInDegrees": float(lon[0] % 360),
        "longitudeOfLastGridPointInDegrees": float(lon[-1] % 360),
        "iDirectionIncrementInDegrees": float(lon[1] - lon[0]),
        "jDirectionIncrementInDegrees": float(lat[1] - lat[0]),
        "dataDate": int(f"{start:%Y%m%d}"),
        "dataTime": 100 * start.hour,
        "shortName": "msl",
        "bitsPerValue": 24,
    }
    for key, value in (settings | keys | ({} if "stepRange" in keys else {"step": int(lead)})).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, np.asarray(values, float)[::-1].ravel())
    content = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return content


def write_grib(path, forecast, **keys):
    with open(path, "wb") as file:
        for (start, member, lead), _ in np.ndenumerate(forecast.values[..., 0, 0]):
            one = forecast[start, member, lead]
            hours, begun = one.lead.values / np.timedelta64(1, "h"), pd.Timestamp(one.start.values)
            file.write(message(one.values, one.lat.values, one.lon.values, begun, hours, one.member.item(), **keys))


def publish(folder, forecast, model="ifs"):
    """As ECMWF lays its files out since cycle 50r1, with a decoy variable between the messages."""
    for (start, lead), _ in np.ndenumerate(forecast.values[:, 0, :, 0, 0]):
        maps, files = forecast[start, :, lead], {}
        begun, hours = pd.Timestamp(maps.start.values), int(maps.lead.values / np.timedelta64(1, "h"))
        for one in maps:
            member = one.member.item()
            stream, kind = ("enfo", "pf") if member else ("oper", "fc") if model == "ifs" else ("enfo", "cf")
            for name, values in (("2t", 0 * one.values + 280), ("msl", one.values)):
                number = None if kind == "fc" else member
                content = message(values, one.lat.values, one.lon.values, begun, hours, number, shortName=name)
                entry = {"type": kind, "stream": stream, "step": str(hours), "levtype": "sfc", "param": name}
                key = stream, "ef" if (model, kind) == ("ifs", "pf") else kind
                files.setdefault(key, []).append((entry | ({"number": str(member)} if member else {}), content))
        for (stream, kind), parts in files.items():
            path = Path(
                folder, f"{begun:%Y%m%d/%H}z/{model}/0p25/{stream}/{begun:%Y%m%d%H}0000-{hours}h-{stream}-{kind}.grib2"
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"".join(content for _, content in parts))
            offsets = np.cumsum([0, *(len(content) for _, content in parts)]).tolist()
            lines = (
                entry | {"_offset": at, "_length": len(content)}
                for at, (entry, content) in zip(offsets, parts, strict=False)
            )
            path.with_suffix(".index").write_text("".join(json.dumps(line) + "\n" for line in lines))


def open_data_server(folder, sent, faults):
    """`sent` gets the path and content of each reply. `faults` lists the statuses of the next requests for data."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def reply(self):
            path = Path(folder, self.path.lstrip("/"))
            if not path.is_file() or (faults and self.command == "GET"):
                return self.send_error(faults.pop(0) if path.is_file() else 404)
            whole, asked = path.read_bytes(), self.headers.get("Range", "").removeprefix("bytes=")
            if "," in asked:
                return self.send_error(400)  # as the clouds' stores do
            first, last = map(int, asked.split("-")) if asked else (0, len(whole) - 1)
            self.send_response(206 if asked else 200)
            self.send_header("Accept-Ranges", "bytes")
            self.send_header("Content-Type", "application/octet-stream")
            self.send_header("Content-Length", str(last + 1 - first))
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(whole)}")
            self.end_headers()
            if self.command == "GET":
                sent.append((self.path, whole[first : last + 1]))
                self.wfile.write(sent[-1][1])
            return None

        do_GET = do_HEAD = reply

    return serving(Handler)
