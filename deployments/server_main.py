"""The process that is Prefect's server: `python -m referee.deployments.server_main PORT [--with-ui]`."""

import asyncio
import gc
import sys
import time
from dataclasses import dataclass

from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUSY = 503


@dataclass(frozen=True)
class RetryWhenBusy:
    """Repeats a request that the app answers with 503, which it does whenever SQLite is locked.

    Prefect's Python client would repeat it, but its UI does not, so a run that was submitted there would be lost.
    """

    app: ASGIApp
    patience: float = 20.0
    delay: float = 0.1

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        request = [await receive()]
        while request[-1].get("more_body"):
            request.append(await receive())
        give_up = time.monotonic() + self.patience
        while not await self._answer(scope, list(request), receive, send, may_retry=time.monotonic() < give_up):
            await asyncio.sleep(self.delay)

    async def _answer(self, scope: Scope, unread: list[Message], receive: Receive, send: Send, may_retry: bool) -> bool:
        """Returns whether the client got an answer."""
        withheld = False

        async def receive_again() -> Message:
            return unread.pop(0) if unread else await receive()

        async def send_unless_busy(message: Message) -> None:
            nonlocal withheld
            if may_retry and message["type"] == "http.response.start" and message["status"] == BUSY:
                withheld = True
            if not withheld:
                await send(message)

        try:
            await self.app(dict(scope), receive_again, send_unless_busy)
        except Exception:
            if not withheld:  # Starlette raises the database's error again after it has answered.
                raise
        return not withheld


def main() -> None:
    gc.set_threshold(50_000)  # Importing the server makes many objects, and frees few.
    import uvicorn
    from prefect.server.api.server import create_app

    app = RetryWhenBusy(create_app(ephemeral="--with-ui" not in sys.argv, final=True))
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error", lifespan="on", interface="asgi3")


if __name__ == "__main__":
    main()
