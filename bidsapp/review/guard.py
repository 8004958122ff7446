"""Who may talk to the server: a page that it served itself, at the address with its token."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 20_000_000
RESPONSE_HEADERS = {
    "Referrer-Policy": "same-origin",  # the address holds the token
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host")
        # Another name for this computer is how a web page would try to reach it.
        if host not in self._hosts:
            return PlainTextResponse("Refused: wrong host. Through a tunnel, use the same port at both ends.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Refused: the request comes from another site.", 403)
        token = scope["path"].removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(token.encode(), self._token.encode()):
            return PlainTextResponse("Refused: open the whole address that gliometry review printed last.", 403)
        if "transfer-encoding" in headers:
            return PlainTextResponse("Refused: an upload must state its length.", 411)
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            return PlainTextResponse(f"Refused: over the limit of {MAX_UPLOAD_BYTES // 10**6} MB for an upload.", 413)
        return None
