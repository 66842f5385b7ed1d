# The demo: generated weather with four planted regimes. It needs no network and observes nothing real.
name: demo
title: Planted winter regimes and extreme winds
seed: 0
fields:
  mslp: &weather
    source: synthetic
    variable: pressure
    area: {north: 62, south: 32, west: -20, east: 30}
    shape: [21, 34]
    start: 2001-01-01
    end: 2012-12-31
  z500: {<<: *weather, variable: height}
  wind:
    <<: *weather
    variable: wind_speed
    area: {north: 56, south: 42, west: -6, east: 18}
    shape: [15, 25]
    step: 6h
features:
  pcs: {method: eof, fields: [mslp, z500], months: [11, 12, 1, 2, 3], anomaly: true, variance: 0.9}
patterns:
  regimes: {method: kmeans, features: pcs, k: auto}
  som: {method: som, features: pcs, shape: [3, 3]}
  targeted: {method: targeted, features: pcs, events: gales, k: 6, stability: 3}
events:
  gales: {field: wind, above: p98}
regions:
  zones: {method: kmeans, events: gales, k: 4}
links:
  gales-by-regime: {patterns: regimes, events: gales, regions: zones}
  gales-by-som: {patterns: som, events: gales, regions: zones}
  gales-by-targeted: {patterns: targeted, events: gales, regions: zones, lags: [-2, -1, 1, 2]}
levels:
  design-winds: {events: gales, patterns: regimes}
