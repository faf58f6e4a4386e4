"""What a request is sent with, if it goes to the API's own origin."""

import base64
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus

import httpx

from etlrelay.plugins import Context
from etlrelay_http.choices import Auth, OAuth2
from etlrelay_http.options import HttpSource, is_web_address

AskForToken = Callable[[httpx.URL, Mapping[str, str], Mapping[str, str]], Any]
"""Posts a form with some headers, and gives the JSON answer; PermissionError if it is refused."""
_SHORTEST = 8
_EARLY = 0.1
"""The share of its life before a token's end at which it is renewed."""


class Credentials:
    """The base URL's own account and query count as credentials too."""

    def __init__(self, options: HttpSource, context: Context) -> None:
        self._getenv, self._secrets = context.getenv, set[str]()
        given = options.base_url or self._variable(str(options.base_url_env))
        if not is_web_address(given):
            name = options.base_url_env or "base_url"
            raise ValueError(f"{name} has to be a URL such as https://api.example.com/v1")
        url = httpx.URL(given)
        self.base = url.copy_with(userinfo=b"", query=None, fragment=None)
        self.query = dict(url.params)
        self._headers = {name: self._variable(env) for name, env in options.headers_env.items()}
        if url.userinfo:
            self._headers["Authorization"] = self._basic(url.username, url.password)
        self._secrets.update(value for value in self.query.values() if len(value) >= _SHORTEST)
        self._oauth2 = options.auth.oauth2 if options.auth else None
        self._lock, self._token, self._renew_at = threading.Lock(), "", 0.0
        if options.auth is not None:
            self._add(options.auth)

    def headers(self, ask: AskForToken) -> dict[str, str]:
        """With a token that is still good, if there is to be one."""
        if self._oauth2 is None:
            return self._headers
        with self._lock:
            if time.monotonic() >= self._renew_at:
                self._renew(self._oauth2, ask)
            return self._headers | {"Authorization": f"Bearer {self._token}"}

    def expire(self, sent: Mapping[str, str]) -> bool:
        """After status 401: whether another token is worth a try."""
        with self._lock:
            if sent.get("Authorization") == f"Bearer {self._token}":
                self._renew_at = 0
        return self._oauth2 is not None

    def is_secret(self, text: str) -> bool:
        """A short one could be any page's number."""
        return len(text) >= _SHORTEST and text in self._secrets

    def masked(self, text: str) -> str:
        """A server's words, without any credential that it has repeated."""
        forms = {
            form for one in self._secrets for form in (one, quote(one, safe=""), quote_plus(one))
        }
        for secret in sorted(filter(None, forms), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text

    def _add(self, auth: Auth) -> None:
        if auth.bearer_env:
            self._headers["Authorization"] = f"Bearer {self._variable(auth.bearer_env)}"
        elif basic := auth.basic:
            name = basic.username or self._variable(str(basic.username_env))
            password = self._variable(basic.password_env) if basic.password_env else ""
            self._headers["Authorization"] = self._basic(name, password)
        elif auth.value_env:
            where = self._headers if auth.header else self.query
            where[str(auth.header or auth.query)] = self._variable(auth.value_env)

    def _renew(self, oauth2: OAuth2, ask: AskForToken) -> None:
        """Servers have to take the secret in a header, but some take it only in the form."""
        client = oauth2.client_id or self._variable(str(oauth2.client_id_env))
        secret, url = self._variable(oauth2.client_secret_env), self.base.join(oauth2.token_url)
        given = {"scope": oauth2.scope, "audience": oauth2.audience}
        form = {"grant_type": "client_credentials", **{k: v for k, v in given.items() if v}}
        asked, answer = time.monotonic(), None
        with suppress(PermissionError):
            answer = ask(
                url, form, {"Authorization": self._basic(*map(quote_plus, (client, secret)))}
            )
        answer = answer or ask(url, form | {"client_id": client, "client_secret": secret}, {})
        if not (isinstance(answer, dict) and isinstance(answer.get("access_token"), str)):
            raise PermissionError("the answer of token_url has no access_token")
        self._token = answer["access_token"]
        self._secrets.add(self._token)
        self._renew_at = asked + float(answer.get("expires_in") or "inf") * (1 - _EARLY)

    def _basic(self, name: str, password: str) -> str:
        encoded = base64.b64encode(f"{name}:{password}".encode()).decode()
        self._secrets.update((password, encoded))
        return f"Basic {encoded}"

    def _variable(self, name: str) -> str:
        if not (value := (self._getenv(name) or "").strip()):
            raise ValueError(f"the variable {name} is not set")
        if re.search(r"[\x00-\x1f]", value):
            raise ValueError(f"the variable {name} has a line break or a control character in it")
        self._secrets.update((value, value.rpartition(" ")[2]))
        return value
