"""A schema registry with Confluent's API, and the frame by which a message names its schema."""

import base64
import json
import urllib.request
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

import pyarrow as pa
import pyarrow.compute as pc

from etlrelay_kafka.faults import TransientError, retrying

FRAME_BYTES = 5
"""A zero, and the schema's id."""
_ABSENT = {40401, 40402, 40403}
"""The registry's own codes for a subject, a version and a schema that it does not have."""
_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"


def frame(schema_id: int) -> bytes:
    """What a message of that schema starts with."""
    return b"\0" + schema_id.to_bytes(FRAME_BYTES - 1)


def is_framed(values: pa.Array) -> pa.Array:
    """A mask with no nulls."""
    long_enough = pc.greater_equal(pc.binary_length(values), FRAME_BYTES)
    return pc.and_(pc.starts_with(values, "\0"), long_enough).fill_null(False)


def unframed(values: pa.Array) -> pa.Array:
    """What follows the frame."""
    return pc.binary_replace_slice(values, 0, FRAME_BYTES, "")


@dataclass(frozen=True)
class Registered:
    """A schema as the registry gives it."""

    text: str
    type: str
    references: list[Mapping[str, Any]]
    id: int | None

    @classmethod
    def of(cls, answer: Mapping[str, Any]) -> "Registered":
        kind, references = answer.get("schemaType", "AVRO"), answer.get("references") or []
        return cls(answer["schema"], kind, references, answer.get("id"))


class Registry:
    """The registry at `url`, from the environment variable `variable`, and one of its subjects.

    Its first answer may take `timeout` seconds, and after that an outage may last `outage`.
    """

    def __init__(
        self, url: str, variable: str, subject: str, timeout: float, outage: float
    ) -> None:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(
                f"{variable} has to hold a URL such as https://user:password@host:8081"
            )
        self._base = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        self._account = unquote(parts.netloc.rpartition("@")[0])
        self.subject, self.name = subject, f"the registry in {variable}"
        self._timeout, self._patience, self._outage = timeout, timeout, outage

    def by_id(self, schema_id: int) -> Registered | None:
        answer = self._ask(f"/schemas/ids/{schema_id}")
        return None if answer is None else Registered.of(answer)

    def latest(self) -> Registered | None:
        return self._version(self.subject, "latest")

    def versions(self) -> list[Registered]:
        """Those of the subject, oldest first."""
        numbers = self._ask(_versions_of(self.subject)) or ()
        return list(filter(None, (self._version(self.subject, n) for n in sorted(numbers))))

    def referred_to(self, schema: Registered) -> list[str]:
        """The texts that `schema` depends on, each after those that it depends on."""

        def texts(one: Registered) -> Iterator[str]:
            for reference in one.references:
                if (found := self._version(reference["subject"], reference["version"])) is None:
                    raise OSError(
                        f"{self.name} lacks {reference['name']}, which a schema refers to"
                    )
                yield from (*texts(found), found.text)

        return list(dict.fromkeys(texts(schema)))

    def register(self, schema: Registered) -> int:
        """Add a version to the subject, unless it has that one. Returns the schema's id."""
        body = {"schema": schema.text, "schemaType": schema.type, "references": schema.references}
        return int(self._ask(_versions_of(self.subject), body)["id"])

    def _version(self, subject: str, version: int | str) -> Registered | None:
        answer = self._ask(f"{_versions_of(subject)}/{version}")
        return None if answer is None else Registered.of(answer)

    def _ask(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Accept": f"{_MEDIA_TYPE}, application/json", "Content-Type": _MEDIA_TYPE}
        request = urllib.request.Request(self._base + path, data, headers)
        if self._account:
            basic = base64.b64encode(self._account.encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {basic}")
        answer = retrying(partial(self._attempt, request), self._patience)
        self._patience = self._outage
        return answer

    def _attempt(self, request: urllib.request.Request) -> Any:
        try:
            with urllib.request.urlopen(request, timeout=self._timeout) as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                return self._refusal(error.code, error.read(), may_lack=request.data is None)
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise TransientError(f"{self.name} does not answer: {cause}") from None
        except ValueError:
            raise OSError(f"{self.name} does not answer in JSON; check its URL") from None

    def _refusal(self, status: int, body: bytes, *, may_lack: bool) -> None:
        """Only the registry's own word means that a schema is missing. A proxy's 404 does not."""
        try:
            said = dict(json.loads(body))
        except (ValueError, TypeError):
            said = {}
        if may_lack and said.get("error_code") in _ABSENT:
            return
        if status == 409:
            raise ValueError(
                f"{self.name} finds the columns incompatible with the subject {self.subject}: "
                f"{said.get('message')}"
            )
        kind = TransientError if status >= 500 or status in (408, 429) else OSError
        advice = "check the account in its URL" if status in (401, 403) else "check its URL"
        raise kind(f"{self.name} answers with status {status}: {said.get('message') or advice}")


def _versions_of(subject: str) -> str:
    return f"/subjects/{quote(subject, safe='')}/versions"
