"""`dshweb serve` and `dshweb demo`."""

import os
import signal
import socket
import sys
import tempfile

import click

from dshweb.cli import context

port_option = click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@port_option
@click.option("--workers", type=click.IntRange(1, 64), default=1, show_default=True)
def serve(host: str, port: int, workers: int) -> None:
    """Serve the dashboard, the API and the gateway."""
    os.environ["DSHWEB_BOUND_HOST"] = context.url_host(host)
    with _listen(host, port) as listener, context.open_data():
        from django.conf import settings
        from django.core.cache import cache

        from dshweb.core.vault import master_key
        from dshweb.team import links, members

        url = context.site_url(host, listener.getsockname()[1])
        cache.set(context.SERVED_AT, url, timeout=None)
        click.echo(f"dshweb is at {url}/ and keeps its data in {settings.DATA_DIR}")
        if host in ("0.0.0.0", "::") and not settings.PUBLIC_URL:
            click.echo("To open its pages from other machines, set DSHWEB_PUBLIC_URL to the address that they use.")
        if not members.has_admin():
            context.print_master_key_reminder(master_key.current().fingerprint)
            click.echo(f"Create the admin with this one-time link: {url}/setup/{links.invite_first_admin()}/")
        _run(listener, workers)


@click.command()
@port_option
def demo(port: int) -> None:
    """Serve a throwaway copy with simulated vendors and sample traffic."""
    import providers

    simulators = {vendor_id: providers.simulator(vendor_id).start() for vendor_id in providers.vendors()}
    key_variables = {name for vendor in providers.vendors().values() for name in vendor.key_variables}
    for name in list(os.environ):  # nothing of a real installation may leak in
        if name.startswith("DSHWEB_") or name in key_variables:
            del os.environ[name]
    with _listen("127.0.0.1", port) as listener, tempfile.TemporaryDirectory(prefix="dshweb-demo-") as folder:
        os.environ["DSHWEB_DATA_DIR"] = folder
        os.environ["DSHWEB_TRUSTED_UPSTREAMS"] = ",".join(simulator.url for simulator in simulators.values())
        with context.open_data():
            from dshweb import demo as sample

            url = context.site_url(port=listener.getsockname()[1])
            password = sample.start(simulators, url)
            click.echo(f"The demo is at {url}/ and forgets everything when it stops.")
            click.echo(f"Sign in as admin, editor or member, with the password {password}")
            _run(listener, 1)


def _listen(host: str, port: int) -> socket.socket:
    """Bind before anything else, so that a busy port is reported first and a printed link works at once."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise click.ClickException(f"Cannot listen on {host}:{port}: {error.strerror}. Try --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _run(listener: socket.socket, workers: int) -> None:
    import uvicorn
    from django.db import connection

    from dshweb.search import shared_memory
    from dshweb.server.uvicorn_parts import LimitedProtocol, WorkerSupervisor

    connection.close()
    # uvicorn finishes its requests and then raises the signal again. Exiting by exception runs our clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    signal.signal(signal.SIGINT, lambda *_: sys.exit(0))
    config = uvicorn.Config(
        "dshweb.asgi:application",
        workers=workers,
        lifespan="on",
        http=LimitedProtocol,
        ws="none",
        log_config=None,
        access_log=False,  # a URL can hold a query or a token
        server_header=False,
        proxy_headers=False,  # our middleware reads them, and only from DSHWEB_TRUSTED_PROXIES
        timeout_keep_alive=75,
        timeout_worker_healthcheck=60,  # on a busy machine, the default kills a worker that is only slow
    )
    if workers == 1:
        uvicorn.Server(config).run([listener])
    else:
        shared_memory.share_with_workers()
        supervisor = WorkerSupervisor(config, sockets=[listener])
        supervisor.run()
        if supervisor.failed:
            raise click.ClickException("A worker could not start. The log above says why.")
