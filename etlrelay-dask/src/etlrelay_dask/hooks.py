"""The hook that registers the back end."""

from etlrelay.hooks import hookimpl


@hookimpl
def etlrelay_backends() -> dict[str, str]:
    """The back end `dask`."""
    return {"dask": "etlrelay_dask.backend:Dask"}
