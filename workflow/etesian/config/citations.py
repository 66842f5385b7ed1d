"""The works that the methods text cites."""

SOM = "Kohonen, T. (2001). Self-Organizing Maps, 3rd edition. Springer, Berlin."
SAMMON = (
    "Sammon, J. W. (1969). A nonlinear mapping for data structure analysis. IEEE Transactions on Computers, C-18, "
    "401–409."
)
COLD = (
    "Stryhal, J. and Plavcová, E. (2023). On using self-organizing maps and discretized Sammon maps to study links "
    "between atmospheric circulation and weather extremes. International Journal of Climatology, 43."
)
STATIONS = (
    "Palomares Salas, J. C., Agüera Pérez, A., de la Rosa, J. J. G. and Ramiro, J. G. (2010). Identification of areas "
    "with similar wind patterns using SOFM. 12th International Conference on Enterprise Information Systems."
)
FDR = (
    "Benjamini, Y. and Hochberg, Y. (1995). Controlling the false discovery rate: a practical and powerful approach to "
    "multiple testing. Journal of the Royal Statistical Society B, 57, 289–300."
)
BRIER = (
    "Brier, G. W. (1950). Verification of forecasts expressed in terms of probability. Monthly Weather Review, 78, 1–3."
)
KMEANS = (
    "Arthur, D. and Vassilvitskii, S. (2007). k-means++: the advantages of careful seeding. Proceedings of the 18th "
    "ACM-SIAM Symposium on Discrete Algorithms, 1027–1035."
)
WARD = (
    "Ward, J. H. (1963). Hierarchical grouping to optimize an objective function. Journal of the American Statistical "
    "Association, 58, 236–244."
)
SANDRA = (
    "Philipp, A. et al. (2007). Long-term variability of daily North Atlantic–European pressure patterns since 1850 "
    "classified by simulated annealing clustering. Journal of Climate, 20, 4065–4095."
)
REGIMES = (
    "Michel, C. and Rivière, G. (2011). The link between Rossby wave breakings and weather regime transitions. Journal "
    "of the Atmospheric Sciences, 68, 1730–1748."
)
LAMB = (
    "Jones, P. D., Hulme, M. and Briffa, K. R. (1993). A comparison of Lamb circulation types with an objective "
    "classification scheme. International Journal of Climatology, 13, 655–663."
)
EXTREMES = "Coles, S. (2001). An Introduction to Statistical Modeling of Extreme Values. Springer, London."
INDICES = (
    "Zhang, X., Hegerl, G., Zwiers, F. W. and Kenyon, J. (2005). Avoiding inhomogeneity in percentile-based indices of "
    "temperature extremes. Journal of Climate, 18, 1641–1651."
)
STORM_LOSS = (
    "Klawa, M. and Ulbrich, U. (2003). A model for the estimation of storm losses and the identification of severe "
    "winter storms in Germany. Natural Hazards and Earth System Sciences, 3, 725–732."
)
VERIFICATION = (
    "Jolliffe, I. T. and Stephenson, D. B. (2012). Forecast Verification: A Practitioner's Guide in Atmospheric "
    "Science, 2nd edition. Wiley, Chichester."
)
ANALOGUES = (
    "Yiou, P. et al. (2017). A statistical framework for conditional extreme event attribution. Advances in "
    "Statistical Climatology, Meteorology and Oceanography, 3, 17–31."
)
CLASSIFIABILITY = (
    "Michelangeli, P.-A., Vautard, R. and Legras, B. (1995). Weather regimes: recurrence and quasi stationarity. "
    "Journal of the Atmospheric Sciences, 52, 1237–1256."
)
BY_SETTINGS = {
    "Michelangeli et al. 1995": CLASSIFIABILITY,
    "Zhang et al. 2005": INDICES,
    "Klawa and Ulbrich 2003": STORM_LOSS,
    "Jolliffe and Stephenson 2012": VERIFICATION,
}
"""Those that only some settings or data bring into a sentence."""
