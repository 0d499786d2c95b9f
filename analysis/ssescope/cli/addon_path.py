"""`ssescope addon-path`"""

import click

from ssescope.live.recorder import addon_path


@click.command("addon-path")
def command() -> None:
    """Print the recorder's file, for `mitmdump -s`."""
    click.echo(addon_path())
