"""The command group, and how errors reach the user."""

import logging
import traceback
import warnings
from typing import Any

import click

from ecgscreen_cli import (
    archive,
    backup,
    cohort,
    deliver,
    diagnose,
    evaluate,
    gateway,
    inspect,
    models,
    rejects,
    report,
    screen,
    simulate,
    stack,
    stream,
    train,
)


class CannotStart(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            from ecgscreen import EcgScreenError

            if isinstance(error, EcgScreenError | OSError):
                # Closes the progress bars that they hold, which would share the error's line.
                traceback.clear_frames(error.__traceback__)
                raise CannotStart(str(error)) from None
            raise


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="ecgscreen")
def main() -> None:
    """Screen 12-lead ECGs for hyperthyroidism (HT) and early Parkinson's (PD).

    Every option can also be set by a variable: --http-port by ECGSCREEN_HTTP_PORT.
    """
    # pydicom's complaints quote the values that it dislikes, patient ids among them.
    warnings.filterwarnings("ignore", module="pydicom")
    logging.getLogger("pydicom").setLevel(logging.CRITICAL)
    # It repeats a failed connection many times a second; we report it once.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)


for command in (
    inspect.inspect,
    screen.screen,
    report.report,
    simulate.simulate,
    models.models,
    stream.publish,
    stream.worker,
    stream.topics,
    gateway.gateway,
    deliver.deliver,
    diagnose.doctor,
    diagnose.trace,
    rejects.rejects,
    backup.backup,
    backup.restore,
    stack.stack,
    archive.archive,
    cohort.cohort,
    train.train,
    evaluate.evaluate,
):
    main.add_command(command)
