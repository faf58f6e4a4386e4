"""Calls to S3, whose failures become OSErrors that say what to do."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

_CREATING = threading.Lock()
"""A botocore session is not thread-safe. Its clients are."""
_ADVICE = {
    "NoSuchBucket": "there is no such bucket as {bucket}; create it, or check its name",
    "InvalidAccessKeyId": "the server does not know this access key",
    "SignatureDoesNotMatch": "the secret key is wrong",
    "PreconditionFailed": "it was replaced while it was being read; run again",
}
_ACTIONS = {
    "head_object": "s3:GetObject",
    "get_object": "s3:GetObject",
    "list_objects_v2": "s3:ListBucket",
    "put_object": "s3:PutObject",
    "create_multipart_upload": "s3:PutObject",
    "upload_part": "s3:PutObject",
    "complete_multipart_upload": "s3:PutObject",
    "abort_multipart_upload": "s3:AbortMultipartUpload",
    "delete_object": "s3:DeleteObject",
}
"""What a policy has to allow, for each operation."""
_KEYS = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
_NOT_FOUND = ("404", "NoSuchKey", "NoSuchUpload")
_NO_SUCH_NAME = ("400", "XMinioInvalidObjectName", "XMinioInvalidResourceName")
"""MinIO's answers to a question about a key with `//` or `/./`, which it cannot hold."""


@dataclass(frozen=True)
class Key:
    """An object's bucket and key."""

    bucket: str
    name: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.name}"

    def __truediv__(self, path: str) -> "Key":
        return Key(self.bucket, "/".join(filter(None, (self.name, path))))


def metadata_of(head: Any) -> dict[str, str]:
    """The metadata in a HEAD response, if any. Names are lowercased, since servers differ."""
    return {name.lower(): value for name, value in (head or {}).get("Metadata", {}).items()}


@cache
def _loader() -> Any:
    """Shared, since loading the service's description is most of the cost of a client."""
    from botocore.loaders import create_loader

    return create_loader(os.environ.get("AWS_DATA_PATH"))


class Service:
    """A client, which is made on first use."""

    def __init__(self, settings: Callable[[], dict[str, Any]]) -> None:
        self._settings = settings
        self._session: Any = None
        self._client: Any = None

    def call(self, operation: str, key: Key, **arguments: Any) -> Any:
        """FileNotFoundError if the object or the upload is not there; PermissionError if denied."""
        with self.explained(operation, key):
            method = getattr(self._connected(), operation)
            return method(Bucket=key.bucket, Key=key.name, **arguments)

    def head(self, key: Key) -> Any:
        """The object's HEAD response, or None if it is missing."""
        with self._unless_absent(key):
            return self.call("head_object", key) if key.name else None
        return None

    def read(self, key: Key) -> bytes | None:
        """The content of a small object, or None if it is missing."""
        with self._unless_absent(key), self.explained("get_object", key):
            return bytes(self.call("get_object", key)["Body"].read())
        return None

    def delete(self, key: Key) -> None:
        """One request per key, since DeleteObjects reports failures inside a successful reply."""
        self.call("delete_object", key)

    def listing(self, start: Key) -> Iterator[Any]:
        """The objects with the prefix `start`, in order, fetched a page at a time."""
        with self.explained("list_objects_v2", start):
            pages = self._connected().get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=start.bucket, Prefix=start.name):
                yield from page.get("Contents", ())
        if page.get("IsTruncated"):  # botocore just stops at a page with no token for the next.
            raise OSError(f"the server cut its listing of {start}* short")

    def access(self) -> dict[str, str]:
        """The settings that botocore has arrived at, named as AWS's environment variables."""
        from botocore.exceptions import NoCredentialsError

        with self.explained("get_object", Key("", "")):
            client = self._connected().meta
            if (credentials := self._session.get_credentials()) is None:
                raise NoCredentialsError
            keys = credentials.get_frozen_credentials()
        settings = {
            "AWS_ENDPOINT_URL": None
            if ".amazonaws." in client.endpoint_url
            else client.endpoint_url,
            "AWS_REGION": client.region_name.replace("aws-global", "us-east-1"),
            "AWS_ACCESS_KEY_ID": keys.access_key,
            "AWS_SECRET_ACCESS_KEY": keys.secret_key,
            "AWS_SESSION_TOKEN": keys.token,
        }
        return {name: value for name, value in settings.items() if value}

    def close(self) -> None:
        """Drop the connections. Another call makes new ones."""
        if self._client is not None:
            self._client.close()

    @contextmanager
    def explained(self, operation: str, key: Key) -> Iterator[None]:
        """Reword botocore's errors in the block."""
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        try:
            yield
        except ClientError as error:
            about = error.response.get("Error", {})
            odd = "//" in f"/{key.name}" or "/./" in f"/{key.name}"
            if about.get("Code") in _NOT_FOUND + _NO_SUCH_NAME * odd:
                raise FileNotFoundError(f"{key} does not exist") from error
            if about.get("Code") in ("403", "AccessDenied"):
                raise PermissionError(_denial(operation, key)) from error
            advice = _ADVICE.get(about.get("Code"), "").format(bucket=key.bucket)
            raise OSError(advice or f"{about.get('Code')}: {about.get('Message')}") from error
        except NoCredentialsError as error:
            fix = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
            raise OSError(f"no credentials were found; {fix}") from error
        except BotoCoreError as error:
            raise OSError(str(error)) from error

    @contextmanager
    def _unless_absent(self, key: Key) -> Iterator[None]:
        """Ignore a missing key. Amazon denies one to an account that may not list the bucket."""
        try:
            yield
        except FileNotFoundError:
            pass
        except PermissionError:
            with suppress(PermissionError):
                if key.name not in (entry["Key"] for entry in islice(self.listing(key), 1)):
                    return
            raise

    def _connected(self) -> Any:
        with _CREATING:
            if self._client is None:
                from botocore.config import Config
                from botocore.session import Session

                # Checksums in trailers are Amazon's own, and many other servers refuse them.
                config = Config(
                    connect_timeout=5,
                    read_timeout=60,
                    retries={"mode": "standard"},
                    request_checksum_calculation="when_required",
                    response_checksum_validation="when_required",
                )
                self._session, settings = (session := Session()), self._settings()
                if _KEYS[0] in settings:
                    session.set_credentials(*(settings.pop(name, None) for name in _KEYS))
                session.register_component("data_loader", _loader())
                self._client = session.create_client("s3", config=config, **settings)
                weakref.finalize(self, self._client.close)
            return self._client


def _denial(operation: str, key: Key) -> str:
    where = f"{key}*, which a glob or a folder needs" if operation == "list_objects_v2" else key
    return f"{_ACTIONS[operation]} is denied on {where}; check the credentials and the policy"
