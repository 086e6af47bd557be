"""Runs the server until a signal stops it. Importable without the `serve` extra."""

import socket

from textweave.classifier.pipeline import ModelSource
from textweave.runtime.errors import TextweaveError, require_extra
from textweave.runtime.progress import logger

_SHUTDOWN_TIMEOUT_SECONDS = 60
_LISTEN_BACKLOG = 2048  # Connections


def serve(
    model: ModelSource,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    token: str | None = None,
    no_token: bool = False,
    max_bytes: int = 10_000_000,
    max_texts: int = 10_000,
) -> None:
    """Serve predictions over HTTP until SIGINT or SIGTERM, then finish the requests in flight.

    Parameters
    ----------
    model : TextClassifier, str or path
        A fitted classifier, or a saved model's directory.
    host : str, default="127.0.0.1"
        The address to listen on. Any but a loopback address requires `token` or `no_token`.
    port : int, default=8000
        The port. 0 selects a free one, which is logged.
    token : str, optional
        The bearer token that clients must send.
    no_token : bool, default=False
        Accept unauthenticated requests on any address and under any host name.
    max_bytes : int, default=10_000_000
        The maximum size of a request body.
    max_texts : int, default=10_000
        The maximum number of texts in a request.

    Raises
    ------
    TextweaveError
        If `host` requires a token, the model cannot be loaded, or the `serve` extra is missing.
    OSError
        If the address cannot be bound.
    """
    require_extra("serve", "The server", "fastapi", "uvicorn")
    import uvicorn

    from textweave.server.app import create_app, is_loopback

    if not (is_loopback(host) or token or no_token):
        raise TextweaveError(
            f"Other machines can reach the model on {host!r}. Set `token` (the command also reads "
            "TEXTWEAVE_TOKEN), or disable authentication with `no_token=True`."
        )
    app = create_app(
        model, token=token, no_token=no_token, max_bytes=max_bytes, max_texts=max_texts
    )
    is_ipv6 = ":" in host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=_LISTEN_BACKLOG) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url_host = f"[{host}]" if is_ipv6 else host
        logger.info(f"Serving on http://{url_host}:{listener.getsockname()[1]}")
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        uvicorn.Server(config).run([listener])
