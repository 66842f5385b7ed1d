# Palomares Salas et al., "Identification of areas with similar wind patterns using SOFM".
# Needs your stations: winds.csv (time, station, direction, speed) and stations.csv (station, lat, lon).
name: wind-stations
title: Wind stations grouped by direction
fields:
  direction: {source: table, path: winds.csv, sites: stations.csv, variable: direction, units: degree, circular: true}
  speed: {source: table, path: winds.csv, sites: stations.csv, variable: speed}
regions:
  paper:
    {method: consensus, field: direction, speed: speed, repeats: 373, refit: false, matrix: neurons, ordering: genetic}
  groups: {method: consensus, field: direction, speed: speed}
