"""The `classmark` command. Subcommands import their libraries late, to keep --help quick."""

import gc
import logging
from typing import Any

import click

from classmark.errors import ClassmarkError, UnavailableError
from classmark_cli.agreement import agreement
from classmark_cli.backup import backup
from classmark_cli.calibrate import calibrate
from classmark_cli.compare import compare
from classmark_cli.estimate import estimate
from classmark_cli.evaluate import evaluate
from classmark_cli.extractor import extractor
from classmark_cli.feedback import feedback
from classmark_cli.models import models
from classmark_cli.predict import predict
from classmark_cli.retrain import retrain
from classmark_cli.roles import roles
from classmark_cli.senses import senses
from classmark_cli.serve import serve
from classmark_cli.suggest import suggest
from classmark_cli.topics import topics
from classmark_cli.train import train
from classmark_cli.transduce import transduce
from classmark_cli.validate import validate

feedback.add_command(backup)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ClassmarkError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(1 if isinstance(error, UnavailableError) else 2)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


@click.group(
    cls=_Commands,
    commands=[
        serve,
        train,
        predict,
        evaluate,
        calibrate,
        estimate,
        validate,
        compare,
        agreement,
        suggest,
        transduce,
        topics,
        roles,
        extractor,
        senses,
        retrain,
        feedback,
        models,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="classmark")
def main() -> None:
    """Train, serve and explain text classifiers."""
    # Collect garbage less often: rows are many small objects with no cycles to find.
    gc.set_threshold(100_000)
    progress = logging.getLogger("classmark_training")
    progress.setLevel(logging.INFO)
    progress.handlers, progress.propagate = [_Progress()], False
