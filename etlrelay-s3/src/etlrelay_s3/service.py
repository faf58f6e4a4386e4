"""Calls to S3, whose failures become OSErrors that say what to do."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

_CREATING = threading.Lock()
"""A botocore session is not safe for threads. Its clients are."""
_ADVICE = {
    "NoSuchBucket": "there is no such bucket as {bucket}; create it, or check its name",
    "InvalidAccessKeyId": "the server does not know this access key",
    "SignatureDoesNotMatch": "the secret key is wrong",
    "AccessDenied": "access is denied; check the credentials and the bucket's policy",
    "403": "access is denied; check the credentials and the bucket's policy",
    "PreconditionFailed": "it was replaced while it was being read; run again",
}


@dataclass(frozen=True)
class Key:
    """An object's place."""

    bucket: str
    name: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.name}"

    def __truediv__(self, path: str) -> "Key":
        return Key(self.bucket, "/".join(filter(None, (self.name, path))))


@cache
def _loader() -> Any:
    """Reading the service's description is most of the cost of a client."""
    from botocore.loaders import create_loader

    return create_loader(os.environ.get("AWS_DATA_PATH"))


class Service:
    """A client, which is made on first use."""

    def __init__(self, settings: Callable[[], dict[str, Any]]) -> None:
        self._settings = settings
        self._client: Any = None

    def call(self, operation: str, key: Key, **arguments: Any) -> Any:
        """FileNotFoundError if the object or the upload is not there."""
        with self.explained(key):
            return getattr(self._connected(), operation)(
                Bucket=key.bucket, Key=key.name, **arguments
            )

    def head(self, key: Key) -> Any:
        """The object's description, or None."""
        try:
            return self.call("head_object", key) if key.name else None
        except FileNotFoundError:
            return None

    def listing(self, start: Key) -> Iterator[Any]:
        """The objects whose keys start so, in order, a page at a time."""
        with self.explained(start):
            pages = self._connected().get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=start.bucket, Prefix=start.name):
                yield from page.get("Contents", ())

    def close(self) -> None:
        """Drop the connections. Another call makes new ones."""
        if self._client is not None:
            self._client.close()

    @contextmanager
    def explained(self, key: Key) -> Iterator[None]:
        """Reword botocore's errors in the block."""
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        try:
            yield
        except ClientError as error:
            about = error.response.get("Error", {})
            if about.get("Code") in ("404", "NoSuchKey", "NoSuchUpload"):
                raise FileNotFoundError(f"{key} does not exist") from error
            advice = _ADVICE.get(about.get("Code"), "").format(bucket=key.bucket)
            raise OSError(advice or f"{about.get('Code')}: {about.get('Message')}") from error
        except NoCredentialsError as error:
            fix = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
            raise OSError(f"no credentials were found; {fix}") from error
        except BotoCoreError as error:
            raise OSError(str(error)) from error

    def _connected(self) -> Any:
        with _CREATING:
            if self._client is None:
                from botocore.config import Config
                from botocore.session import Session

                # Checksums in trailers are Amazon's own, and many other servers refuse them.
                config = Config(
                    connect_timeout=5,
                    retries={"mode": "standard"},
                    request_checksum_calculation="when_required",
                    response_checksum_validation="when_required",
                )
                session = Session()
                session.register_component("data_loader", _loader())
                self._client = session.create_client("s3", config=config, **self._settings())
                weakref.finalize(self, self._client.close)
            return self._client
