"""The options of the storage `s3`."""

import os
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, model_validator

from etlrelay.diagnostics import Problem
from etlrelay.plugins import Component, Context, OptionsError, Text, VariableName
from etlrelay_s3.filesystem import S3FileSystem
from etlrelay_s3.service import Service


def _endpoint(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise ValueError("must be a URL such as https://host:9000, with no credentials in it")
    return url


class S3Storage(Component):
    """Objects in S3, or in a server like it. By default, AWS's usual settings apply."""

    bucket: Text | None = None
    """The bucket of paths that do not start with `s3://`."""
    base_path: str = ""
    """The key prefix of paths that do not start with `s3://`."""
    endpoint_url: Annotated[str, AfterValidator(_endpoint)] | None = None
    """The URL of a server that is not Amazon's; by default AWS_ENDPOINT_URL."""
    region: Text | None = None
    """The region; by default the one in AWS's settings."""
    access_key_env: VariableName | None = None
    """The variable that holds the access key's id, in place of the usual credentials."""
    secret_key_env: VariableName | None = None
    """The variable that holds the secret access key."""
    session_token_env: VariableName | None = None
    """The variable that holds the token of a temporary key."""

    @model_validator(mode="after")
    def _require_both_keys(self) -> Self:
        if (self.access_key_env is None) != (self.secret_key_env is None):
            raise OptionsError([Problem((), "access_key_env and secret_key_env go together")])
        return self

    def build(self, context: Context) -> S3FileSystem:
        """Make the file system, which reads no variable until it is used."""

        def settings() -> dict[str, Any]:
            for name in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
                context.getenv(name)  # Reading them registers them for redaction.
            variables = {
                "aws_access_key_id": self.access_key_env,
                "aws_secret_access_key": self.secret_key_env,
                "aws_session_token": self.session_token_env,
            }
            keys = {key: context.getenv(name) for key, name in variables.items() if name}
            for key in (key for key, value in keys.items() if not value):
                raise OSError(f"the variable {variables[key]} is not set")
            region = self.region or os.environ.get("AWS_REGION")
            return {"endpoint_url": self.endpoint_url, "region_name": region, **keys}

        return S3FileSystem(Service(settings), self.bucket, self.base_path)
