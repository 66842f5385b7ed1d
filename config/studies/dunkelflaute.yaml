# Wind and solar droughts with the WISRnet autoencoder. Needs a CDS key and PyTorch. See docs/studies.md.
# The capacity factors come from ERA5; docs/energy.md shows how to use a grid operator's tables instead.
name: dunkelflaute
title: Weather of wind and solar droughts around the North Sea
fields:
  u: &era5
    source: era5
    variable: 100m_u_component_of_wind
    area: {north: 62.5, south: 46.75, west: -12, east: 19.75}
    start: 2009
    end: 2018
  v: {<<: *era5, variable: 100m_v_component_of_wind}
  radiation: {<<: *era5, variable: surface_solar_radiation_downwards, units: W m-2}
  mslp: {<<: *era5, variable: mean_sea_level_pressure}
  temperature: {<<: *era5, variable: 2m_temperature}
  cloud: {<<: *era5, variable: total_cloud_cover}
  wind: {source: speed, u: u, v: v}
  turbines: {source: wind-power, speed: wind, area: &belgium {north: 51.75, south: 49.5, west: 2.5, east: 6.5}}
  panels: {source: solar-power, radiation: radiation, temperature: temperature, area: *belgium}
  turbines-denmark: {source: wind-power, speed: wind, area: &denmark {north: 57.75, south: 54.5, west: 8, east: 12.75}}
  panels-denmark: {source: solar-power, radiation: radiation, temperature: temperature, area: *denmark}
  turbines-germany: {source: wind-power, speed: wind, area: &germany {north: 55, south: 47.5, west: 6, east: 15}}
  panels-germany: {source: solar-power, radiation: radiation, temperature: temperature, area: *germany}
  turbines-uk: {source: wind-power, speed: wind, area: &uk {north: 58.5, south: 50, west: -6, east: 1.75}}
  panels-uk: {source: solar-power, radiation: radiation, temperature: temperature, area: *uk}
features:
  codes: {method: autoencoder, fields: [wind, radiation]}
  belgium: {method: focus, features: codes, <<: &focus {lat: 51.547, lon: 4.61, width: 300}}
  denmark: {method: focus, features: codes, lat: 56, lon: 10, width: 300}
  germany: {method: focus, features: codes, lat: 51.2, lon: 10.4, width: 300}
  uk: {method: focus, features: codes, lat: 54.5, lon: -2.5, width: 300}
  blocks: {method: blocks, fields: [wind, radiation], focus: *focus}
  eofs: {method: eof, fields: [wind, radiation], modes: 128, focus: *focus}
  whole: {method: eof, fields: [wind, radiation], modes: 128, weights: none}
patterns:
  belgium: &clusters
    {method: kmeans, features: belgium, k: 25, k_max: 40, starts: 3, stability: 2, anomalies_from: record, examples: 2,
     composites: [wind, radiation, mslp, temperature, cloud]}
  denmark: &brief {<<: *clusters, features: denmark, k_max: 3, examples: 0, composites: [wind, radiation]}
  germany: {<<: *brief, features: germany}
  uk: {<<: *brief, features: uk}
  unweighted: {<<: *brief, features: codes}
  blocks: {<<: *brief, features: blocks}
  eofs: {<<: *brief, features: eofs}
  som:
    {method: som, features: whole, shape: [5, 5], training: online, decay: asymptotic, learning_rate: 0.01,
     sigma: 1, steps: 1000000, anomalies_from: record, composites: [wind, radiation]}
events:
  calm: {field: turbines, area_mean: true, below: 0.2}
  dark: {field: panels, area_mean: true, below: 0.2}
  dunkelflaute: {all_of: [calm, dark]}
  calm-denmark: {field: turbines-denmark, area_mean: true, below: 0.2}
  dark-denmark: {field: panels-denmark, area_mean: true, below: 0.2}
  dunkelflaute-denmark: {all_of: [calm-denmark, dark-denmark]}
  calm-germany: {field: turbines-germany, area_mean: true, below: 0.2}
  dark-germany: {field: panels-germany, area_mean: true, below: 0.2}
  dunkelflaute-germany: {all_of: [calm-germany, dark-germany]}
  calm-uk: {field: turbines-uk, area_mean: true, below: 0.2}
  dark-uk: {field: panels-uk, area_mean: true, below: 0.2}
  dunkelflaute-uk: {all_of: [calm-uk, dark-uk]}
links:
  belgium: {patterns: belgium, events: dunkelflaute, timeline: 2017-01}
  denmark: {patterns: denmark, events: dunkelflaute-denmark}
  germany: {patterns: germany, events: dunkelflaute-germany}
  uk: {patterns: uk, events: dunkelflaute-uk}
  unweighted: {patterns: unweighted, events: dunkelflaute}
  blocks: {patterns: blocks, events: dunkelflaute}
  eofs: {patterns: eofs, events: dunkelflaute}
  som: {patterns: som, events: dunkelflaute}
