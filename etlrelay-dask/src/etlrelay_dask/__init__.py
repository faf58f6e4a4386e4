"""The back end `dask`, which runs the usual runner on each part of the data, in Dask tasks."""
