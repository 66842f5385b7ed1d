"""Stand-ins on loopback for the Climate Data Store and for plain web servers."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import netCDF4
import numpy as np
import pandas as pd

KEY = "0123abcd-secret-token"
SHORT_NAMES = {
    "mean_sea_level_pressure": ("msl", "Pa"),
    "geopotential": ("z", "m**2 s**-2"),
    "surface_solar_radiation_downwards": ("ssrd", "J m**-2"),
    "10m_wind_gust_since_previous_post_processing": ("fg10", "m s**-1"),
    "mean_surface_downward_short_wave_radiation_flux": ("avg_sdswrf", "W m**-2"),
    "convective_inhibition": ("cin", "J kg**-1"),
}


@contextlib.contextmanager
def serving(handler):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.handle_error = lambda *_: None  # killed clients are part of the tests
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


def file_server(folder, requested, faults):
    """`faults` lists what happens to the next requests for files: a status, 'cut', or None."""

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def log_message(self, *_):
            pass

        def do_GET(self):
            requested.append(self.path)
            fault = faults.pop(0) if faults else None
            if fault == "cut":
                with self.send_head() as file:
                    self.wfile.write(file.read(100))
            elif fault:
                self.send_error(fault)
            else:
                super().do_GET()

    return serving(Handler)


def truth(times, lat, lon):
    """A value that tells its own time and place."""
    hours = (pd.DatetimeIndex(times) - pd.Timestamp("2000-01-01")) / pd.Timedelta("1h")
    return (hours.values[:, None, None] % 10_007 + 10 * np.asarray(lat)[:, None] + np.asarray(lon)).astype("f4")


def times_of(request):
    year = np.ravel(request["year"])[0]
    clocks = request.get("time", ["00:00"])
    stamps = [f"{year}-{m}-{d} {clock}" for m in request["month"] for d in request["day"] for clock in clocks]
    return pd.to_datetime(stamps, format="%Y-%m-%d %H:%M", errors="coerce").dropna()


class Cds:
    """Speaks the protocol that cdsapi expects. `faults` lists what happens to the next requests."""

    def __init__(self, folder):
        self.folder, self.submitted, self.jobs, self.faults = folder, [], [], []
        self.limit, self.queued, self.down, self.preliminary_from = 10**6, False, False, None
        self.most_at_once, self.active, self.noise = 0, set(), 0

    def netcdf(self, number):
        request, fault = self.jobs[number]
        times = times_of(request)[: -1 if fault == "short" else None]
        north, west, south, east = request["area"]
        lat, lon = np.arange(north, south - 0.1, -0.25), np.arange(west, east + 0.1, 0.25)
        early = times >= (self.preliminary_from or pd.Timestamp.max)
        name, units = SHORT_NAMES[request["variable"][0]]
        coords = {"valid_time": times.as_unit("s").asi8, "latitude": lat, "longitude": lon}
        if "pressure_level" in request:
            coords = {"valid_time": None, "pressure_level": np.array(request["pressure_level"], float)} | coords
        with netCDF4.Dataset(path := self.folder / f"{number}.nc", "w") as file:
            for dim, values in coords.items():
                file.createDimension(dim, len(values))
                file.createVariable(dim, values.dtype, (dim,))[:] = values
            file["valid_time"].units = "seconds since 1970-01-01"
            file.createVariable("expver", str, ("valid_time",))[:] = np.where(early, "0005", "0001").astype(object)
            variable = file.createVariable(name, "f4", tuple(coords), zlib=True, fill_value=np.nan)
            variable.setncatts({"units": units, "coordinates": "expver"})
            values = truth(times, lat, lon) + (early + self.noise * np.sin(times.day_of_year.values**2))[:, None, None]
            values[-1] += np.nan if fault == "empty" else 0
            variable[:] = values.reshape(variable.shape)
        content = path.read_bytes()
        return content[: len(content) // 2] if fault == "truncated" else content

    def handler(cds):
        lock, files = threading.Lock(), {}

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def reply(self, status, body):
                content = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(content)

            def link(self, relation, number):
                return {
                    "links": [{"rel": relation, "href": f"http://{self.headers['Host']}/api/retrieve/v1/jobs/{number}"}]
                }

            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["inputs"]
                if (token := self.headers["PRIVATE-TOKEN"]) != KEY:
                    return self.reply(401, {"title": "Authentication failed", "detail": f"token {token}"})
                if len(times_of(request)) > cds.limit:
                    return self.reply(403, {"title": "cost limits exceeded"})
                with lock:
                    fault = cds.faults.pop(0) if cds.faults else None
                    if fault == "licence":
                        return self.reply(403, {"title": "required licences not accepted"})
                    cds.submitted.append((self.path.split("/")[-2], request))
                    cds.jobs.append((request, fault))
                    cds.active.add(number := len(cds.jobs) - 1)
                    cds.most_at_once = max(cds.most_at_once, len(cds.active))
                return self.reply(201, self.link("monitor", number))

            def do_GET(self):
                parts = self.path.split("?")[0].split("/")
                if cds.down:
                    return self.reply(503, {})
                if "jobs" not in parts and "files" not in parts:
                    return self.reply(200, {"messages": []})
                number = int(parts[-2] if parts[-1] == "results" else parts[-1])
                fault = cds.jobs[number][1]
                if "files" in parts:
                    cds.active.discard(number)
                    if fault == "dropped" and self.command == "GET":
                        cds.jobs[number] = cds.jobs[number][0], None
                        return self.reply(200, files[number][:500])
                    return self.reply(200, files[number])
                if parts[-1] != "results":
                    status = (
                        "accepted" if cds.queued else {"busy": "rejected", "failed": "failed"}.get(fault, "successful")
                    )
                    return self.reply(200, {"status": status, **self.link("self", number)})
                if fault == "busy":
                    text = "Number of queued requests for this dataset is temporarily limited"
                    return self.reply(400, {"title": "The job has been rejected", "traceback": text})
                if fault == "failed":
                    return self.reply(400, {"title": "The job has failed", "traceback": f"MARS has no data for {KEY}"})
                if fault == "expired":
                    return self.reply(404, {"title": "results expired"})
                with lock:
                    files[number] = files.get(number) or cds.netcdf(number)
                return self.reply(
                    200, {"asset": {"value": {"href": f"/files/{number}", "file:size": len(files[number])}}}
                )

            do_HEAD = do_GET

        return Handler
