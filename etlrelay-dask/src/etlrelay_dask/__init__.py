"""The back end `dask`: the one runner, on each part of the data, in tasks that Dask schedules."""
