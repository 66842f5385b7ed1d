"""NetCDF, GRIB and Zarr."""
