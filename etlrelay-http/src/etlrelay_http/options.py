"""The options of the source `http`."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal
from urllib.parse import urlsplit

import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from etlrelay.diagnostics import Problem
from etlrelay.plugins import (
    Component,
    Context,
    Extent,
    Names,
    OptionsError,
    PluginError,
    Text,
    Traits,
    VariableName,
    context_of,
    microseconds,
    single_value,
)
from etlrelay_files import split_codec
from etlrelay_http.choices import Auth, HttpCursor, Paginate
from etlrelay_http.templates import COLUMN, with_parameters, with_values

if TYPE_CHECKING:
    from etlrelay_http.source import Endpoint

METADATA = {"page": pa.int64(), "raw": pa.string()}
_SECRET = re.compile(r"(?i)^(proxy-)?authorization$|^cookie$|api[-_]?key|access[-_]token|secret")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SECONDS = {"s": 1, "m": 60, "h": 3600}

Duration = Annotated[int, BeforeValidator(microseconds, json_schema_input_type=str), Field(gt=0)]
Single = Annotated[Any, AfterValidator(single_value)]


def is_web_address(url: str) -> bool:
    """Whether it starts with http:// or https://, and a host."""
    parts = urlsplit(url)
    return parts.scheme in ("http", "https") and bool(parts.hostname)


def _base_url(url: str) -> str:
    if not is_web_address(url) and "${" not in url:
        raise ValueError("must be a URL such as https://api.example.com/v1")
    if "@" in urlsplit(url).netloc:
        raise ValueError("has credentials in it; use auth, or base_url_env")
    return url


def _interval(rate: object) -> float:
    if not (found := re.fullmatch(r"([1-9]\d{0,8}) ?/ ?([smh])", str(rate))):
        raise ValueError("must be so many requests in a second, minute or hour: 10/s, 90/m, 500/h")
    return _SECONDS[found[2]] / int(found[1])


def _bytes(size: object) -> int:
    if not (found := re.fullmatch(r"([1-9]\d{0,5}) ?([KMG])B", str(size))):
        raise ValueError("must be a size, such as 500KB, 100MB or 2GB")
    return int(int(found[1]) * 1000 ** " KMG".index(found[2]))


def _paging(given: object) -> object:
    return {"link": given == "link"} if given in ("link", "none") else given


def _column(given: object) -> object:
    return {"column": given} if isinstance(given, str) else given


def _values(given: object) -> object:
    return list(map(single_value, given)) if isinstance(given, list) else single_value(given)


class HttpSource(Component):
    """Reads the records of an endpoint of a web API, page after page."""

    holds_sql = frozenset({"path"})  # Its parameters are escaped as they are filled in.
    any_table: ClassVar[Mapping[str, Any]] = {}

    base_url: Annotated[str, AfterValidator(_base_url)] | None = None
    """Where the API is. Credentials are sent only to its scheme, host and port."""
    base_url_env: VariableName | None = None
    """The environment variable that holds that URL, in place of `base_url`."""
    path: str = ""
    """What follows the base URL. For the step `fetch`, it may hold `{column}`."""
    method: Literal["GET", "POST"] = "GET"
    """A POST has to be safe to repeat, as a search is."""
    query: Mapping[str, Annotated[Any, AfterValidator(_values)]] = {}
    """The parameters of the URL. A list repeats one."""
    body: Mapping[str, Any] | None = None
    """With POST: what is sent, as JSON."""
    params_in: Literal["query", "body"] | None = None
    """Where the parameters of `paginate` and `cursor` go; by default in the `body`, if any."""
    headers: Mapping[str, Single] = {}
    """Headers that hold no secret."""
    headers_env: Mapping[str, VariableName] = {}
    """Headers that do, each with the variable that holds it."""
    auth: Auth | None = None
    """One of `bearer_env`, `basic`, `header`, `query` and `oauth2`."""
    format: Text | None = None
    """The format of the body; by default that of the path's extension, or else `json`."""
    options: Mapping[str, Any] = {}
    """The options of a format other than `json`."""
    records: Text | None = None
    """The keys that lead to the records, as `data.items`; left out if the body is their array."""
    paginate: Annotated[
        Paginate | None,
        BeforeValidator(_paging, json_schema_input_type=Literal["link", "none"] | Paginate | None),
    ] = None
    """`link`, `{next_url}`, `{token, param}`, `{page}`, `{offset}`, or `none`."""
    cursor: Annotated[
        HttpCursor | None, BeforeValidator(_column, json_schema_input_type=str | HttpCursor | None)
    ] = None
    """In flows: read only the records that no earlier run has, as `{column, param, lookback}`."""
    key: Names = Field(default_factory=list)
    """The fields that tell one record from another."""
    retries: int = Field(default=5, ge=0, le=20)
    """How often to repeat a request after status 408, 429 or 5xx, or a lost or cut answer."""
    timeout: Duration = Field(default="30s", validate_default=True)
    """How long the server may be silent."""
    max_wait: Duration = Field(default="10m", validate_default=True)
    """The longest `Retry-After` to wait for. A longer one stops the run."""
    rate_limit: Annotated[float, BeforeValidator(_interval, json_schema_input_type=str)] | None = (
        None
    )
    """The most requests to make, as `10/s`, `90/m` or `500/h`."""
    max_response: Annotated[int, BeforeValidator(_bytes, json_schema_input_type=str)] = Field(
        default="100MB", validate_default=True
    )
    """The most that one response may hold, once it is decompressed."""
    ca_file: Text | None = None
    """A file of the certificates to trust, in place of the usual ones."""

    @field_validator("path")
    @classmethod
    def _fill(cls, path: str, info: ValidationInfo) -> str:
        if "://" in path.partition("?")[0]:
            raise ValueError(
                "is what follows the base URL; put the scheme and the host in base_url"
            )
        return with_parameters(path, context_of(info))

    def traits(self, context: Context) -> Traits:
        if problems := list(self._problems(context)):
            raise OptionsError(problems)
        extent = Extent.PARTIAL if self.cursor else Extent.FINITE
        return Traits(self.label, extent, METADATA, whole={"cursor": None})

    @property
    def label(self) -> str:
        """The request, with nothing that could be secret."""
        path = self.path or urlsplit(self.base_url or "").path
        return f"{self.method} {path.partition('?')[0] or '/'}"

    @property
    def columns(self) -> list[str]:
        """Those that the path, the query and the body hold as `{column}`."""
        texts = (self.path, *(value for value in self.query.values() if isinstance(value, str)))
        names = [name for text in texts for name in COLUMN.findall(text)]
        with_values(self.body, names.append)
        return list(dict.fromkeys(names))

    def format_name(self, context: Context) -> str:
        by_ending = context.plugins.format_of(split_codec(self.label)[0])
        return self.format or by_ending or "json"

    def describe_position(self, position: Any) -> str:
        return f"{position['column']} = {position['last']}" if "last" in position else "no rows yet"

    def lineage_name(self, context: Context) -> tuple[str, str]:
        parts = urlsplit(self.base_url or context.getenv(self.base_url_env or "") or "")
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", self.label.partition(" ")[2]

    def build(self, context: Context) -> "Endpoint":
        from etlrelay_http.source import Endpoint

        self.traits(context)
        if self.cursor and context.version == 1:
            raise OptionsError([Problem(("cursor",), "is an option of version 2 only")])
        return Endpoint(self, context)

    def _problems(self, context: Context) -> Iterator[Problem]:
        if (self.base_url is None) == (self.base_url_env is None):
            yield Problem((), "it needs one of base_url and base_url_env")
        if self.method == "GET" and (self.body is not None or self.params_in == "body"):
            yield Problem(("method",), "a body needs method: POST")
        for option, fix in (("headers", "auth or headers_env"), ("query", "auth")):
            for name in filter(_SECRET.search, getattr(self, option)):
                yield Problem((option, name), f"is a secret; give it under {fix}", in_key=True)
        for option in ("headers", "headers_env"):
            for name in (n for n in getattr(self, option) if not _HEADER_NAME.fullmatch(n)):
                yield Problem((option, name), "is not a name that a header can have", in_key=True)
        yield from self._format_problems(context)

    def _format_problems(self, context: Context) -> Iterator[Problem]:
        if (name := self.format_name(context)) == "json":
            if self.options:
                yield Problem(("options",), "JSON has none here; to reach the records, set records")
            return
        if self.records or (self.paginate and (self.paginate.next_url or self.paginate.token)):
            yield Problem(("records" if self.records else "paginate",), f"needs JSON, not {name}")
        try:
            context.plugins.format(name).parse(self.options, context)
        except PluginError as error:
            yield Problem(("format",), str(error), error.code)
        except OptionsError as error:
            yield from (problem.under("options") for problem in error.problems)
