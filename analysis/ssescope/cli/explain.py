import click

from ssescope.rules import rule_named
from ssescope.views.reference import print_rule, print_rule_list
from ssescope.views.screen import Screen


@click.command("explain")
@click.argument("code", required=False)
def command(code: str | None) -> None:
    """Give a rule's meaning, usual cause and fix, or list the rules."""
    if code:
        print_rule(Screen(), rule_named(code))
    else:
        print_rule_list(Screen())
