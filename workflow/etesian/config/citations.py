"""The works that the methods text cites."""

SOM = "Kohonen, Self-Organizing Maps"
SAMMON = "Sammon, A nonlinear mapping for data structure analysis"
COLD = (
    "Stryhal and Plavcová, On using self-organizing maps and discretized Sammon maps to study links between "
    "atmospheric circulation and weather extremes"
)
STATIONS = "Palomares Salas et al., Identification of areas with similar wind patterns using SOFM"
FDR = "Benjamini and Hochberg, Controlling the false discovery rate"
