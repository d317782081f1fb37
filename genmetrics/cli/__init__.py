"""The command line. Each command imports what it needs when it runs, so that `--help` answers at once."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import genmetrics
from genmetrics.cli import models, studies, survey, tables
from genmetrics.cli.common import say
from genmetrics.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
app.add_typer(studies.study_app, name="study")
for command in (
    models.analyze,
    models.compare,
    tables.fit,
    studies.track,
    tables.correlate,
    survey.survey,
    survey.fool,
    survey.prune,
):
    app.command()(command)


def _version(asked: bool) -> None:
    if asked:
        print(genmetrics.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Judge a model from its weights alone, and test whether that works."""


@app.command()
def book(folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Write the book's sources and data to a folder, and build it there."""
    from genmetrics.cli.compendium import write_and_build

    print(write_and_build(folder))


def main() -> None:
    try:
        sys.exit(app(standalone_mode=False) or 0)
    except typer.TyperException as error:
        valid = getattr(error, "option_name", None) and getattr(error, "ctx", None)
        options = [name for one in valid.command.params for name in one.opts if name.startswith("-")] if valid else []
        say(error.format_message() + (f" The options are: {', '.join(options)}." if options else ""))
        sys.exit(2)
    except InputError as error:
        say(str(error))
        sys.exit(1)
    except OSError as error:
        say(f"Cannot use {error.filename or 'a file'}: {error.strerror or error}.")
        sys.exit(1)
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
