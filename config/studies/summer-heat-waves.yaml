# Real data with no account: NCEP/NCAR Reanalysis 1, from NOAA PSL. See docs/studies.md.
name: summer-heat-waves
title: Summer circulation and heat waves in Europe
fields:
  z500:
    source: files
    path: https://downloads.psl.noaa.gov/Datasets/ncep.reanalysis/Dailies/pressure/hgt.{year}.nc
    variable: hgt
    level: 500
    area: {north: 70, south: 30, west: -30, east: 45}
    start: 1991
    end: 2024
  tmax:
    source: files
    path: https://downloads.psl.noaa.gov/Datasets/ncep.reanalysis/Dailies/surface_gauss/tmax.2m.gauss.{year}.nc
    variable: tmax
    area: {north: 60, south: 36, west: -10, east: 30}
    start: 1991
    end: 2024
features:
  pcs: {method: eof, fields: [z500], months: JJA, anomaly: true, detrend: linear, modes: 15}
patterns:
  types: {method: kmeans, features: pcs, k: 8}
events:
  # Three days or more above the 90th percentile of the time of year.
  heat-waves: {field: tmax, above: p90, window: 15d, base: {start: 1991, end: 2020}, lasting: 3d, months: JJA}
links:
  heat-by-pattern: {patterns: types, events: heat-waves, lags: [1d, 3d], onset: [z500], onset_lags: [-3d, 0d, 3d, 6d]}
levels:
  length: {events: heat-waves, of: duration, years: [10, 50]}
