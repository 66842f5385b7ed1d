"""What ERA5's variables are, by their names in requests and in the public Zarr copies."""

import re

_TOTALS = re.compile(
    r"(total|convective|large_scale)_precipitation|large_scale_precipitation_fraction"
    r"|(convective_|large_scale_)?snowfall|snowmelt|((sub_)?surface_)?runoff"
    r"|(snow_|potential_|total_)?evaporation|evaporation_from_\w+"
    r"|surface_(solar|thermal)_radiation_(downwards|downward_clear_sky)"
    r"|(surface|top)_net_(solar|thermal)_radiation(_clear_sky)?|toa_incident_solar_radiation"
    r"|(total|clear)_sky_direct_solar_radiation_at_surface|downward_uv_radiation_at_the_surface"
    r"|surface_(sensible|latent)_heat_flux|(east|north)ward_(turbulent|gravity_wave)_surface_stress"
    r"|(boundary_layer|gravity_wave)_dissipation|vertically_integrated_moisture_divergence"
)
_MEANS = re.compile(
    r"mean_\w+_(rate|flux|flux_clear_sky|stress|dissipation|precipitation_fraction|moisture_divergence)"
)
_OVER_HOURS = re.compile(r"total_precipitation_(\d+)hr")
_EMPTY_BY_NATURE = re.compile(
    r"convective_inhibition|cloud_base_height|duct_base|trapping_layer|refractivity|sea_ice|sea_surface_temp"
    r"|wave|swell|stokes|ocean|bathymetry|benjamin_feir"
)


def past_kind(variable: str) -> str | None:
    """Whether it is a total, mean, max or min over the time up to its stamp. None for an instant."""
    if variable.endswith("since_previous_post_processing"):
        return "min" if variable.startswith("minimum") else "max"
    if _TOTALS.fullmatch(variable) or _OVER_HOURS.fullmatch(variable):
        return "total"
    return "mean" if _MEANS.fullmatch(variable) else None


def stated_hours(variable: str) -> int | None:
    """WeatherBench names its totals after their length."""
    return int(match[1]) if (match := _OVER_HOURS.fullmatch(variable)) else None


def past_hours(variable: str) -> int:
    """How far back from its stamp a value reaches."""
    return stated_hours(variable) or int(past_kind(variable) is not None)


def has_daily_statistic(variable: str, statistic: str) -> bool:
    """Whether the CDS reduces it to days correctly.

    The service moves neither the extremes nor most clear-sky means to the hour that they describe, and it would
    average directions as numbers.
    """
    kind = past_kind(variable)
    if kind in ("max", "min") or (kind == "mean" and variable.endswith("clear_sky")) or "direction" in variable:
        return False
    return statistic != "sum" or kind == "total"


def can_be_empty(variable: str) -> bool:
    """Whether a sound reply may have no value anywhere at some step."""
    return past_kind(variable) is None and bool(_EMPTY_BY_NATURE.search(variable))
