"""`ssescope check-relay`."""

import sys
from pathlib import Path

import click

from ssescope.capture.writer import write_capture
from ssescope.cli.options import refuse_to_overwrite
from ssescope.live import LOOPBACK
from ssescope.live.relay_check.privacy import DIRECT_KEY_VARIABLE, RELAY_KEY_VARIABLE, Mask, key_from
from ssescope.views.relay_check import print_report, write_json
from ssescope.views.screen import Screen

_EXIT_STATUS = {"pass": 0, "fail": 1, "untested": 2}


@click.command(
    "check-relay",
    epilog=f"The relay's key comes from {RELAY_KEY_VARIABLE}, the provider's from {DIRECT_KEY_VARIABLE}. "
    "The exit status is 1 if a check fails, and 2 if nothing could be tested.",
)
@click.argument("url")
@click.option(
    "--origin-port",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="Serve a known origin on this port, for the relay to use as its upstream. No tokens are spent.",
)
@click.option(
    "--origin-host",
    metavar="ADDRESS",
    help=f"Where the origin listens: 0.0.0.0 for a relay in a container.  [default: {LOOPBACK}]",
)
@click.option("--scenario", metavar="FILE", help="Send a capture's streams instead of the usual scenarios.")
@click.option(
    "--model", metavar="NAME", help="The model to ask for. Without --origin-port, the calls are real."
)
@click.option("--direct", metavar="URL", help="Make the real calls to the provider too, as a baseline.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write each side's capture there.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def command(
    url: str,
    origin_port: int | None,
    origin_host: str | None,
    scenario: str | None,
    model: str | None,
    direct: str | None,
    keep: Path | None,
    as_json: bool,
) -> None:
    """Test whether a relay buffers, mangles or hides anything.

    URL is the relay's base URL, with or without /v1, or that of one endpoint.
    """
    if not origin_port and (origin_host or scenario):
        raise click.UsageError("--origin-host and --scenario need --origin-port.")
    if origin_port and direct:
        raise click.UsageError("--direct is for real calls, and --origin-port makes none.")
    import asyncio

    from ssescope.live.relay_check.hosted import check_hosted
    from ssescope.live.relay_check.own_origin import check_with_origin

    key, direct_key = key_from(RELAY_KEY_VARIABLE), key_from(DIRECT_KEY_VARIABLE)
    mask = Mask([key, direct_key])
    if keep:
        keep.mkdir(parents=True, exist_ok=True)
        for side in ("origin", "client"):
            refuse_to_overwrite(keep / f"{side}.jsonl", [scenario])
    if origin_port:
        check = check_with_origin(url, origin_host or LOOPBACK, origin_port, key, mask, model, scenario)
    elif model:
        check = check_hosted(url, model, key, direct, direct_key, mask)
    else:
        raise click.UsageError("Give --origin-port for a relay of your own, or --model for a hosted one.")
    report = asyncio.run(check)
    if keep:
        paths = {keep / f"{side}.jsonl": streams for side, streams in report.captures.items()}
        for path, streams in paths.items():
            write_capture(path, streams)
        report.notes.append(f"Captures: {' '.join(map(str, paths))}")
    if as_json:
        write_json(report, sys.stdout.buffer)
    else:
        print_report(report, Screen())
    sys.exit(_EXIT_STATUS[report.result])
