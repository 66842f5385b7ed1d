"""The cold-extremes study on NCEP and CNRM-CM5 over Iberia: `python benchmarks/iberian_cold.py DATA > study.yaml`."""

import sys
from pathlib import Path

import yaml

from support.real_studies import iberian_cold

if __name__ == "__main__":
    print(yaml.safe_dump(iberian_cold(Path(sys.argv[1]).resolve())))
