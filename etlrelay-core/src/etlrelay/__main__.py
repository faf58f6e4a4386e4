"""`python -m etlrelay` and the `etlrelay` script: the command line, in a process of its own."""

import gc
import sys


def run_process() -> int:
    """Run the command line with process-wide settings that a library should not change."""
    # Start-up makes many objects and no garbage; collecting then costs a tenth of its time.
    gc.set_threshold(200_000)
    # Once glibc has seen a large block freed, it keeps smaller ones for reuse. Otherwise it hands
    # each block of input back to the kernel and faults it in again, which costs another tenth.
    bytes(24 * 1024 * 1024)

    from etlrelay.cli import main

    status = main()
    gc.freeze()  # Nothing is left to finalize, so the collection at exit can be skipped.
    return status


if __name__ == "__main__":
    sys.exit(run_process())
