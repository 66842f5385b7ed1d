# Palomares Salas et al., "Identification of areas with similar wind patterns using SOFM".
# Needs your stations: winds.csv (time, station, direction, speed) and stations.csv (station, lat, lon).
name: wind-stations
title: Wind stations grouped by direction
fields:
  direction: {source: table, path: winds.csv, sites: stations.csv, variable: direction, units: degree, circular: true}
  speed: {source: table, path: winds.csv, sites: stations.csv, variable: speed}
regions:
  # The paper's two matrices: DS between the stations' own SOMs, and how often one SOM puts two stations together.
  paper: {method: consensus, field: direction, speed: speed, repeats: 373, matrix: neurons, ordering: genetic}
  one-map: {method: consensus, field: direction, speed: speed, repeats: 373, refit: false, ordering: genetic}
  groups: {method: consensus, field: direction, speed: speed}
