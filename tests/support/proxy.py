"""A relay on 127.0.0.1 before a test's own database server, which can drop a connection."""

import re
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import sqlalchemy as sa


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = sa.make_url(url)
        plain = {"postgresql": {"sslmode": "disable"}, "mysql": {"ssl_disabled": "true"}}
        here = self.target.set(host="127.0.0.1", port=self.server_address[1])
        here = here.update_query_dict(plain[here.get_backend_name()])
        self.url = here.render_as_string(hide_password=False)
        self.connections = self.cuts = self.turn_away = 0
        self._pattern = None

    def cut(self, *patterns, deliver=False, answer=False, then=lambda: None):
        """Drop the connection that has sent all of `patterns`, in order, as it sends the last.

        With `deliver` the server still gets that. With `answer`, the patterns are the server's.
        """
        self._pattern = [re.compile(one) for one in patterns], deliver, answer, then

    def fires(self, relay, data, *, answer):
        """None, or whether to deliver `data` before the cut."""
        if self._pattern is None or self._pattern[2] != answer:
            return None
        patterns, deliver, _, relay.then = self._pattern
        relay.matched += bool(patterns[relay.matched].search(data))
        if relay.matched < len(patterns):
            return None
        self._pattern, self.cuts = None, self.cuts + 1
        return deliver


class _Relay(socketserver.BaseRequestHandler):
    matched = 0

    def handle(self):
        proxy, client = self.server, self.request
        proxy.connections += 1
        if proxy.connections <= proxy.turn_away:
            return
        address = proxy.target.host, proxy.target.port
        with suppress(OSError), socket.create_connection(address) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                sender = select.select([client, server], [], [])[0][0]
                if not (data := sender.recv(65536)):
                    return
                deliver = proxy.fires(self, data, answer=sender is server)
                if deliver is not False:
                    (server if sender is client else client).sendall(data)
                if deliver is not None:
                    if deliver:
                        server.recv(65536)  # The server has acted, and nobody will hear of it.
                    self.then()
                    return


@contextmanager
def proxy_to(url):
    with Proxy(url) as proxy:
        thread = threading.Thread(target=proxy.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
            thread.join()
