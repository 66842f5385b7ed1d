"""A season's anomalies against those from the whole year: `python benchmarks/anomalies.py DATA`"""

import sys
from pathlib import Path

import xarray as xr

from support.real_studies import regime_agreement

FIELDS = {
    "NCEP pressure, 10 years": ("ncep/slp_2001_2010.nc", "slp"),
    "ERA-Interim 500 hPa, 11 years": ("era-interim/z500_ei.nc", "z"),
    "ERA-Interim 850 hPa temperature": ("era-interim/t850_ei.nc", "t"),
}
SEASONS = {"DJF": [12, 1, 2], "MAM": [3, 4, 5], "JJA": [6, 7, 8], "SON": [9, 10, 11], "NDJFM": [11, 12, 1, 2, 3]}

if __name__ == "__main__":
    print(f"| field | {' | '.join(SEASONS)} |\n|---|" + "--:|" * len(SEASONS))
    for name, (file, variable) in FIELDS.items():
        field = xr.load_dataset(Path(sys.argv[1]) / file)[variable]
        print(f"| {name} | {' | '.join(f'{regime_agreement(field, months):.1%}' for months in SEASONS.values())} |")
