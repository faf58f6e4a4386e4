"""One source, some processors, one sink."""

from etlrelay.pipeline.pipeline import Pipeline

__all__ = ["Pipeline"]
