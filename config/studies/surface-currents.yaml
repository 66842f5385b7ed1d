# Surface currents from wind, through a joint SOM. Needs hourly currents in radar/ and winds in wind/.
name: surface-currents
title: Surface currents from wind in the northern Adriatic
fields:
  wind_u: {source: files, path: wind/*.nc, variable: u10}
  wind_v: {source: files, path: wind/*.nc, variable: v10}
  u: {source: files, path: radar/*.nc, variable: u, units: cm/s}
  v: {source: files, path: radar/*.nc, variable: v, units: cm/s}
forecasts:
  currents:
    method: som
    predictors: [wind_u, wind_v]
    targets: [u, v]
    start: 2008-02-01
    end: 2008-10-31
    test: {start: 2008-08-01}
    lowpass: 33h
    balance: false
    shown: best unit
    shape: [3, 4]
    sizes: [[2, 2], [2, 3], [3, 3], [4, 4], [4, 5], [5, 5], [6, 6]]
