"""Spanish station winds from NCEP pressure: `python benchmarks/real_forecasts.py DATA > study.yaml`."""

import sys
from pathlib import Path

import yaml

from support.real_studies import station_winds

if __name__ == "__main__":
    print(yaml.safe_dump(station_winds(Path(sys.argv[1]).resolve())))
