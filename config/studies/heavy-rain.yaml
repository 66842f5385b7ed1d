# Real data with no account: NCEP/NCAR Reanalysis 1, from NOAA PSL. See docs/studies.md.
name: heavy-rain
title: Circulation and heavy rain in western Europe
fields:
  mslp:
    source: files
    path: https://downloads.psl.noaa.gov/Datasets/ncep.reanalysis/Dailies/surface/slp.{year}.nc
    variable: slp
    area: {north: 65, south: 30, west: -30, east: 25}
    start: 1991
    end: 2024
  rain:
    source: files
    path: https://downloads.psl.noaa.gov/Datasets/ncep.reanalysis/Dailies/surface_gauss/prate.sfc.gauss.{year}.nc
    variable: prate
    units: mm/day
    area: {north: 58, south: 36, west: -10, east: 15}
    start: 1991
    end: 2024
  three-days: {source: field, field: rain, total: 3d}
features:
  pcs: {method: eof, fields: [mslp], anomaly: true, modes: 12}
patterns:
  types: {method: som, features: pcs, shape: [3, 3], composites: [mslp, rain]}
events:
  # The days of R95p: above the 95th percentile of the wet ones.
  very-wet: {field: rain, above: p95, base: {at_least: 1 mm, start: 1991, end: 2020}}
  soaking: {field: three-days, above: p99}
links:
  rain-by-pattern: {patterns: types, events: very-wet, by: season, onset: [mslp], onset_lags: [-2d, -1d, 0d, 1d]}
levels:
  three-days: {events: soaking, separation: 3d, patterns: types}
