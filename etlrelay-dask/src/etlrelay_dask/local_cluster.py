"""The cluster that a run starts for itself. Its workers are set up for this work alone."""

import gc
import logging
import signal
from contextlib import suppress
from typing import Any

import dask
import distributed
import pyarrow as pa
from dask.system import cpu_count

_SETTINGS = {
    # Dask has glibc hand each block of input back to the kernel, and fault it in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 128 * 1024 * 1024,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 32 * 1024 * 1024,
    "distributed.worker.profile.enabled": False,  # It is only for the dashboard.
}


def start(workers: int | None) -> Any:
    """Start a loopback-only cluster. Dask's count of cores heeds affinity and cgroups."""
    try:
        with dask.config.set(_SETTINGS):
            return distributed.LocalCluster(
                n_workers=workers or cpu_count(),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
                preload=[__name__],
            )
    except RuntimeError as error:
        fix = 'in a script, start the run under if __name__ == "__main__"'
        raise OSError(f"its workers did not start; {fix}") from error


def dask_setup(_worker: object) -> None:
    """Dask calls this in each worker. It tunes the GC and allocator as the command line does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the coordinator.
    gc.set_threshold(100_000)
    with suppress(NotImplementedError):
        pa.set_memory_pool(pa.jemalloc_memory_pool())
