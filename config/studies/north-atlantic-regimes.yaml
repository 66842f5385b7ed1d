# Real data with no account: NCEP/NCAR Reanalysis 1, from NOAA PSL. It downloads two files for each year.
name: north-atlantic-regimes
title: North Atlantic winter regimes and cold days in Europe
fields:
  mslp:
    source: files
    path: https://downloads.psl.noaa.gov/Datasets/ncep.reanalysis/Dailies/surface/slp.{year}.nc
    variable: slp
    area: {north: 80, south: 25, west: -80, east: 40}
    start: 1991
    end: 2020
  temperature:
    source: files
    path: https://downloads.psl.noaa.gov/Datasets/ncep.reanalysis/Dailies/surface/air.sig995.{year}.nc
    variable: air
    area: {north: 70, south: 35, west: -10, east: 35}
    start: 1991
    end: 2020
features:
  pcs: {method: eof, fields: [mslp], months: &winter [12, 1, 2], anomaly: true, variance: 0.9}
patterns:
  regimes:
    method: kmeans
    features: pcs
    k: 4
    k_max: 8
    surrogates: 100  # is k = 4 more than red noise gives?
    names:  # by where each lies above and below normal
      NAO+: {high: {lat: 38, lon: -20}, low: {lat: 65, lon: -15}}
      NAO-: {high: {lat: 65, lon: -35}, low: {lat: 42, lon: -30}}
      Blocking: {high: {lat: 60, lon: 12}}
      Atlantic ridge: {high: {lat: 52, lon: -25}, low: {lat: 65, lon: 10}}
events:
  cold: {field: temperature, below: p10, base: {months: *winter}, months: *winter}
regions:
  zones: {method: kmeans, events: cold, k: 4}
links:
  cold-by-regime: {patterns: regimes, events: cold, regions: zones}
