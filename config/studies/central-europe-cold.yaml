# Stryhal and Plavcová, "On using self-organizing maps and discretized Sammon maps to study links between
# atmospheric circulation and weather extremes". Needs a CDS key, and a model's daily psl and tasmin in model/.
name: central-europe-cold
title: Circulation and extreme cold in central Europe
fields:
  mslp:
    source: era5
    variable: mean_sea_level_pressure
    area: {north: 58, south: 43, west: 3, east: 26}
    start: 1979
    end: 2017
    months: &winter [11, 12, 1, 2, 3]
    daily: mean
    units: hPa
  tmin:
    source: era5
    variable: minimum_2m_temperature_since_previous_post_processing
    area: {north: 52, south: 48, west: 10, east: 19}
    start: 1979
    end: 2017
    months: *winter
    daily: min
  model_mslp: {source: files, path: model/psl_*.nc, variable: psl, start: 1979, end: 2005, months: *winter}
  model_tmin: {source: files, path: model/tasmin_*.nc, variable: tasmin, start: 1979, end: 2005, months: *winter}
features:
  days: {method: raw, fields: [mslp], weights: none}
  map: {method: sammon, fields: [mslp], weights: none}
patterns:
  easm: {method: equal-area, features: map, shape: [7, 14], step: 1.33, composites: [mslp]}
  efsm: {method: equal-frequency, features: map, composites: [mslp, tmin]}
  som1: &som
    method: som
    features: days
    map: map
    shape: [5, 6]
    training: online
    decay: kohonen
    starts: 10
    stability: 0
    composites: [mslp]
    phases:
      - &rough {epochs: 1000, learning_rate: 0.05, learning_rate_end: 0.02, sigma: 5, sigma_end: 1.7}
      - &fine {epochs: 3000, learning_rate: 0.02, learning_rate_end: 0.01, sigma: 1.5, sigma_end: 1}
  som2: {<<: *som, drop_inner: 0.33}
  som3: {<<: *som, drop_inner: 0.5}
  som4: {<<: *som, drop_inner: 0.33, phases: [*rough, {<<: *fine, sigma_end: 0.9}]}
  som5:
    <<: *som
    shape: [7, 10]
    phases:
      - &wide {<<: *rough, learning_rate: 0.1, sigma: 6, sigma_end: 2.5}
      - {<<: *fine, sigma: 2.5, sigma_end: 1.3}
  som6: {<<: *som, shape: [7, 10], drop_inner: 0.33, phases: [*wide, {<<: *fine, sigma: 2, sigma_end: 1.2}]}
  som7: {<<: *som, shape: [10, 12], drop_inner: 0.33, phases: [*wide, {<<: *fine, sigma: 2, sigma_end: 1.15}]}
events:
  cold: {field: tmin, area_mean: true, below: p5, base: {start: 1979, end: 2005}}
links:
  easm: &link
    patterns: easm
    events: cold
    periods: [{start: 1979, end: 2005}, {start: 1979, end: 1987}, {start: 1988, end: 1996}, {start: 1997, end: 2005}]
  efsm: {<<: *link, patterns: efsm}
  som1: {<<: *link, patterns: som1}
  som2: {<<: *link, patterns: som2}
  som3: {<<: *link, patterns: som3}
  som4: {<<: *link, patterns: som4}
  som5: {<<: *link, patterns: som5}
  som6: {<<: *link, patterns: som6}
  som7: {<<: *link, patterns: som7}
comparisons:
  efsm: &compare
    patterns: efsm
    events: cold
    models:
      model: {fields: {mslp: model_mslp}, target: model_tmin}
  easm: {<<: *compare, patterns: easm}
  som1: {<<: *compare, patterns: som1}
  som2: {<<: *compare, patterns: som2}
  som3: {<<: *compare, patterns: som3}
  som4: {<<: *compare, patterns: som4}
  som5: {<<: *compare, patterns: som5}
  som6: {<<: *compare, patterns: som6}
  som7: {<<: *compare, patterns: som7}
