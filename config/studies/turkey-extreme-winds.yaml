# "Analyzing Extreme Winds over Turkey and Their Relationships with Synoptic Patterns Using Cluster Analysis".
# Needs a CDS key, and the New European Wind Atlas in newa/. See docs/studies.md.
name: turkey-extreme-winds
title: Winter circulation and extreme winds over Turkey
seed: 0
fields:
  mslp: &era5
    source: era5
    variable: mean_sea_level_pressure
    area: {north: 55, south: 25, west: 5, east: 55}
    start: 1989-01-01
    end: 2018-12-31
    daily: mean
  z500: {<<: *era5, variable: geopotential, level: 500, units: m}
  t850: {<<: *era5, variable: temperature, level: 850}
  wind: {source: files, path: newa/*.nc, variable: WS, level: 100, stride: 6, start: 1989, end: 2018}
features:
  pcs:
    method: eof
    fields: [mslp, z500, t850]
    months: [12, 1, 2]
    scale: minmax
    weights: none
    variance: {mslp: 0.90, z500: 0.90, t850: 0.85}
    rescale: minmax
patterns:
  som:
    method: som
    features: pcs
    shape: [3, 3]
    training: online
    decay: asymptotic
    learning_rate: 0.5
    sigma: 0.5
    composites: [mslp, z500, t850]
events:
  gales: {field: wind, above: p98}
regions:
  zones: {method: kmeans, events: gales, k: 6}
links:
  gales-by-pattern: {patterns: som, events: gales, regions: zones}
