"""`classmark serve`."""

import click


@click.command()
@click.option(
    "--host",
    default="127.0.0.1",
    help="The address to listen on. Beyond loopback, feedback needs CLASSMARK_FEEDBACK_KEYS, "
    "and your own models need CLASSMARK_PREDICT_KEYS or CLASSMARK_PREDICT_WITHOUT_KEY=true.",
)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 picks a free port.")
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    help="Worker processes.  [default: one for each CPU of the quota, up to 8]",
)
def serve(host: str, port: int, workers: int | None) -> None:
    """Serve the models over HTTP."""
    from classmark_service.server import run

    run(host, port, workers)
