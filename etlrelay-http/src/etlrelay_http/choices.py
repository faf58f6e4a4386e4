"""The options that have options of their own."""

from typing import Self

from pydantic import Field, model_validator

from etlrelay.diagnostics import Problem
from etlrelay.plugins import Options, OptionsError, Text, VariableName
from etlrelay_arrow.cursors import CursorOptions


def _require(holds: object, message: str) -> None:
    if not holds:
        raise OptionsError([Problem((), message)])


class Basic(Options):
    """A user's name and password."""

    username: Text | None = None
    """The name."""
    username_env: VariableName | None = None
    """The variable that holds the name, in its place."""
    password_env: VariableName | None = None
    """The variable that holds the password; by default that is empty."""

    @model_validator(mode="after")
    def _has_one_name(self) -> Self:
        _require(bool(self.username) != bool(self.username_env), "needs username or username_env")
        return self


class OAuth2(Options):
    """OAuth2's client credentials."""

    token_url: Text
    """Where tokens come from: a URL, or a path on the API's own host."""
    client_id: Text | None = None
    """The client's id."""
    client_id_env: VariableName | None = None
    """The variable that holds the id, in its place."""
    client_secret_env: VariableName
    """The variable that holds the client's secret."""
    scope: Text | None = None
    """The scopes to ask for, with spaces between."""
    audience: Text | None = None
    """The API to ask for, which some providers need."""

    @model_validator(mode="after")
    def _has_one_id(self) -> Self:
        _require(
            bool(self.client_id) != bool(self.client_id_env), "needs client_id or client_id_env"
        )
        return self


class Auth(Options):
    """How requests are authenticated."""

    bearer_env: VariableName | None = None
    """The variable that holds a bearer token."""
    basic: Basic | None = None
    """`{username, password_env}`."""
    header: Text | None = None
    """The header that has the key in `value_env`."""
    query: Text | None = None
    """The parameter of the URL that has the key in `value_env`."""
    value_env: VariableName | None = None
    """The variable that holds the key."""
    oauth2: OAuth2 | None = None
    """`{token_url, client_id, client_secret_env, scope}`."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = self.bearer_env, self.basic, self.header, self.query, self.oauth2
        one = sum(kind is not None for kind in kinds) == 1
        _require(one, "needs just one of bearer_env, basic, header, query and oauth2")
        _require(
            bool(self.value_env) == bool(self.header or self.query),
            "value_env goes with header or query",
        )
        return self


class Paginate(Options):
    """How the next page is found."""

    link: bool | None = None
    """Whether it is in the header `Link`."""
    next_url: Text | None = None
    """The keys that lead to its URL in the body."""
    token: Text | None = None
    """The keys that lead to a token in the body, which is sent as `param`. `-1` is a last item."""
    param: Text | None = None
    """The parameter that takes the token."""
    page: Text | None = None
    """The parameter that takes its number."""
    offset: Text | None = None
    """The parameter that takes the number of records so far."""
    first: int | None = Field(default=None, ge=0)
    """What `page` or `offset` is for the first page; by default 1 and 0."""
    end_status: int | None = Field(default=None, ge=400, le=499)
    """With `page` or `offset`: the status, such as 404, with which the API says there is none."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = self.link, self.next_url, self.token, self.page, self.offset
        one = sum(kind is not None for kind in kinds) == 1
        _require(one, "needs just one of link, next_url, token, page and offset")
        _require(bool(self.token) == bool(self.param), "token and param go together")
        counts = self.page or self.offset or (self.first, self.end_status) == (None, None)
        _require(counts, "first and end_status go with page or offset")
        return self


class HttpCursor(CursorOptions):
    """How an endpoint tells which records are new."""

    param: Text | None = None
    """The parameter that asks for records from some value on. With none, all are downloaded."""
    format: Text | None = None
    """How `param` takes a time: a strftime format, `unix` or `unix_ms`; by default as given."""

    @model_validator(mode="after")
    def _has_a_known_format(self) -> Self:
        known = self.format in (None, "unix", "unix_ms") or "%" in str(self.format)
        _require(known, "format has to be unix, unix_ms, or a strftime format such as %Y-%m-%d")
        return self
