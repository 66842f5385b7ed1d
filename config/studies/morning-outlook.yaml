# Real data with no account. Once, it downloads NCEP/NCAR Reanalysis 1 from NOAA PSL: three files for each year.
# Each morning it fetches ECMWF's latest open ensemble, and writes results/morning-outlook/outlooks/today/outlook.html.
name: morning-outlook
title: Calm days around the North Sea
fields:
  mslp:
    source: files
    path: https://downloads.psl.noaa.gov/Datasets/ncep.reanalysis/Dailies/surface/slp.{year}.nc
    variable: slp
    kind: mean
    area: &domain {north: 70, south: 35, west: -30, east: 30}
    start: 1995
    end: 2024
  u: &wind
    source: files
    path: https://downloads.psl.noaa.gov/Datasets/ncep.reanalysis/Dailies/surface/uwnd.sig995.{year}.nc
    variable: uwnd
    area: {north: 60, south: 47.5, west: -7.5, east: 15}
    start: 1995
    end: 2024
  v:
    <<: *wind
    path: https://downloads.psl.noaa.gov/Datasets/ncep.reanalysis/Dailies/surface/vwnd.sig995.{year}.nc
    variable: vwnd
  wind: {source: speed, u: u, v: v}
  ensemble: {source: ecmwf-open-data, variable: msl, area: *domain, cycles: [0]}
  # What the record alone can forecast. Put real hindcasts here to see how far ECMWF's ensemble reaches.
  hindcasts: {source: analogues, field: mslp, spacing: 14d, lead: 10d}
features:
  pcs: {method: eof, fields: [mslp], modes: 20}
events:
  calms: {field: wind, below: p15}
regions:
  zones: {method: kmeans, events: calms, k: 3}
patterns:
  types: {method: targeted, features: pcs, events: calms, k: 8, composites: [mslp, wind]}
links:
  calms: {patterns: types, events: calms, regions: zones}
outlooks:
  today: {link: calms, fields: {mslp: ensemble}}
  by-analogues: {link: calms, fields: {mslp: hindcasts}, observed: calms}
