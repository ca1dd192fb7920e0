"""The `mrtools` command, and its exit status."""

from typing import Any

import click

from mrtools.cli import jobs, streaming, tools
from mrtools.cli.console import configure_logging, print_message
from mrtools.errors import JobFailed, MrtoolsError, translate_os_errors
from mrtools.jobs.registry import JOBS
from mrtools.launch.script import INTERRUPTED_STATUS
from mrtools.stdio import format_error
from mrtools.version import __version__


class CommandGroup(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return [*JOBS, *self.commands]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return jobs.create_job_command(name) if name in JOBS else self.commands.get(name)

    def invoke(self, context: click.Context) -> Any:
        try:
            with configure_logging(), translate_os_errors(JobFailed):
                super().invoke(context)
        except MrtoolsError as error:
            print_message(format_error(error))
            context.exit(error.exit_status)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            context.exit(INTERRUPTED_STATUS)


@click.group(
    cls=CommandGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="mrtools")
def cli() -> None:
    """Count words, bin lines and run your own MapReduce jobs: locally, on Hadoop or on Amazon EMR.

    \b
    Examples:
      mrtools wordcount books/ counts
      mrtools show counts
      mrtools wordcount books/ counts2 -c configs/hadoop.yaml
    """


for command in (jobs.run_job_file, streaming.run_streaming, *tools.COMMANDS):
    cli.add_command(command)
