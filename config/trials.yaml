# For `etesian try`: each study's fields replaced by small generated ones, and its settings scaled down.
north-atlantic-regimes:
  fields:
    mslp: &small {source: synthetic, variable: pressure, shape: [12, 18], start: 2001, end: 2008}
    temperature: {<<: *small, variable: temperature}
  patterns:
    regimes: {surrogates: 19, names: {Planted: 2001-01-15}}
morning-outlook:
  fields:
    mslp: {<<: *small, area: {north: 70, south: 35, west: -30, east: 30}}
    u: &winds {<<: *small, variable: wind_u, shape: [6, 8], area: {north: 60, south: 47.5, west: -7.5, east: 15}}
    v: {<<: *winds, variable: wind_v}
    ensemble: {source: analogues, field: mslp, members: 21, start: 2008-11-20, end: 2008-11-21}
    hindcasts: {source: analogues, field: mslp, spacing: 14d, lead: 10d}
summer-heat-waves:
  fields:
    z500: &summers {<<: *small, variable: height, start: 2005, end: 2024, months: May-Sep, noise: 1}
    tmax: {<<: *summers, variable: temperature, shape: [8, 10]}
  events:
    heat-waves: {base: {start: 2005, end: 2020}}
heavy-rain:
  fields:
    mslp: {<<: *small, noise: 1}
    rain: {<<: *small, variable: precipitation, noise: 1, shape: [8, 10]}
  events:
    very-wet: {base: {at_least: 1 mm}}
turkey-extreme-winds:
  fields:
    mslp: &east {<<: *small, area: {north: 55, south: 25, west: 5, east: 55}}
    z500: {<<: *east, variable: height}
    t850: {<<: *east, variable: temperature}
    wind: {<<: *small, variable: wind_speed, step: 6h, area: {north: 43, south: 35, west: 25, east: 45}}
central-europe-cold:
  fields:
    mslp: &centre {<<: *small, months: [11, 12, 1, 2, 3], units: hPa, noise: 1, area: {north: 58, south: 43, west: 3, east: 26}}
    tmin: {<<: *centre, variable: temperature, units: K}
    model_mslp: {<<: *centre, seed: 1}
    model_tmin: {<<: *centre, variable: temperature, units: K, seed: 1}
  events:
    cold: {base: {start: 2001, end: 2005}}
  patterns:
    som1: &brief {starts: 2, composites: [], phases: [{epochs: 30, learning_rate: 0.05, sigma: 5, sigma_end: 1}]}
    som2: *brief
    som3: *brief
    som4: {<<: *brief, composites: [mslp], phases: [{epochs: 30, learning_rate: 0.05, sigma: 5, sigma_end: 0.9}]}
    som5: *brief
    som6: *brief
    som7: *brief
    efsm: {composites: []}
  links:
    easm: &early {periods: [{start: 2001, end: 2004}, {start: 2005, end: 2008}]}
    efsm: *early
    som1: *early
    som2: *early
    som3: *early
    som4: *early
    som5: *early
    som6: *early
    som7: *early
dunkelflaute:
  fields:
    u: &hourly
      {source: synthetic, variable: wind_u, shape: [16, 16], step: 3h, months: [1, 2], start: 2001, end: 2006,
       area: {north: 57, south: 46, west: -4, east: 13}}
    v: {<<: *hourly, variable: wind_v}
    radiation: {<<: *hourly, variable: radiation}
    mslp: {<<: *hourly, variable: pressure}
    temperature: {<<: *hourly, variable: temperature}
    cloud: {<<: *hourly, variable: height}
  features:
    codes: {epochs: 5}
    eofs: {modes: 4}
    whole: {modes: 10}
  patterns:
    belgium: {k_max: 10, composites: [wind, radiation, mslp]}
    denmark: &bare {composites: []}
    germany: *bare
    uk: *bare
    unweighted: *bare
    blocks: *bare
    eofs: *bare
    som: *bare
  links:
    belgium: {timeline: 2003-01}
wind-stations:
  fields:
    u: &points {<<: *small, variable: wind_u, shape: [6, 9]}
    v: {<<: *points, variable: wind_v}
    direction: {source: direction, u: u, v: v}
    speed: {source: speed, u: u, v: v}
  regions:
    groups: {repeats: 2000}
surface-currents:
  fields:
    wind_u: &sea
      {source: synthetic, variable: wind_u, shape: [6, 8], step: 1h, start: 2008, end: 2008,
       area: {north: 45.7, south: 45.2, west: 12.8, east: 13.5}}
    wind_v: {<<: *sea, variable: wind_v}
    u: {<<: *sea, variable: current_u, gaps: 0.3, units: cm/s}
    v: {<<: *sea, variable: current_v, gaps: 0.3, units: cm/s}
