"""Keeping paths inside their folder, and secrets out of messages."""

from etlrelay.security.path import PathValidationError, PathValidator
from etlrelay.security.redaction import Secrets, mask_credentials

__all__ = ["PathValidationError", "PathValidator", "Secrets", "mask_credentials"]
