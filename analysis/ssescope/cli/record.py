"""`ssescope record`."""

import os
import shutil
import sys
import threading
from collections.abc import Iterable

import click

from ssescope.cli import discard_output
from ssescope.live import clients
from ssescope.live.child import exit_like, handling, run_child
from ssescope.live.clients import Upstream
from ssescope.live.own_streams import OwnStreams
from ssescope.live.recorder import Recorder, recording
from ssescope.results import StreamResult
from ssescope.views.recording import print_directions, print_likely_reason, print_obstacles
from ssescope.views.screen import Screen
from ssescope.views.terminal import TerminalReport, print_stream_line

_EXIT_RECORDER_DIED = 2
_EXIT_NO_SUCH_COMMAND = 127
_POLL_S = 0.1


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.argument("child", nargs=-1, metavar="[-- COMMAND...]")
@click.option(
    "-o",
    "--output",
    default="capture.jsonl",
    show_default=True,
    metavar="FILE",
    help="The capture to append to. A strftime pattern, such as %Y-%m-%d.jsonl, rotates files.",
)
@click.option("--upstream", "url", metavar="URL", help="Stand in for this base URL, as a reverse proxy.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Listen on this port.")
@click.option("--label", default="", help="Name this run, such as by machine or release.")
@click.option("--filter", "flow_filter", default="", help="Record only what this mitmproxy filter matches.")
@click.option(
    "--keep", multiple=True, metavar="NAME", help="Also store this header, query parameter or setting."
)
@click.option("--request-bodies", is_flag=True, help="Store request bodies, and so prompts.")
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="Set a mitmproxy option.")
def command(
    child: tuple[str, ...],
    output: str,
    url: str | None,
    port: int,
    label: str,
    flow_filter: str,
    keep: tuple[str, ...],
    request_bodies: bool,
    settings: tuple[str, ...],
) -> None:
    """Record the streams of a command, and sum them up when it exits.

    With no COMMAND, print how to reach the recorder, then a line for each stream until Ctrl-C.
    """
    upstream = Upstream.parse(url) if url else None
    if child and not shutil.which(child[0]):
        click.echo(f"ssescope: {child[0]}: command not found, or not executable", err=True)
        sys.exit(_EXIT_NO_SUCH_COMMAND)
    chosen = [("label", label), ("filter", flow_filter), ("request_bodies", "true" if request_bodies else "")]
    chosen += [("keep", name) for name in keep]
    settings += tuple(f"sse_{name}={value}" for name, value in chosen if value)

    screen = Screen(sys.stderr)
    origin = upstream.origin if upstream else None
    with recording(
        output, upstream=origin, port=port, settings=settings, use_existing_proxy=True
    ) as recorder:
        streams, report = OwnStreams(recorder), TerminalReport(screen, recorder.files)
        if child:
            status = run_child(child, os.environ | clients.variables(recorder, upstream))
        else:
            status = _serve(recorder, upstream, streams, report)
    for result in streams.results() if child else _shown(streams.results()):
        report.add(result)

    try:
        screen.blank_line()
        report.close([])
        print_obstacles(screen, recorder.obstacles)
        if not (report.summary.streams or recorder.obstacles or recorder.requests is None):
            print_likely_reason(screen, recorder.requests, is_reverse=bool(upstream))
    except OSError:  # the child's status matters more than the summary
        discard_output(sys.stderr)
    sys.exit(exit_like(status))


def _serve(recorder: Recorder, upstream: Upstream | None, streams: OwnStreams, report: TerminalReport) -> int:
    asked_to_stop = threading.Event()
    with handling({"SIGINT", "SIGTERM", "SIGHUP"}, lambda _: asked_to_stop.set()):
        if upstream:
            way_in = f"Base URL: {recorder.url}{upstream.prefix}"
            print_directions(Screen(), way_in, clients.base_url_variables(recorder, upstream))
        else:
            print_directions(Screen(), f"Proxy: {recorder.url}", clients.proxy_variables(recorder))
        while not (asked_to_stop.is_set() or recorder.stopped.is_set()):
            for result in _shown(streams.results()):
                report.add(result)
            recorder.stopped.wait(_POLL_S)
    return 0 if asked_to_stop.is_set() else _EXIT_RECORDER_DIED


def _shown(results: Iterable[StreamResult]) -> Iterable[StreamResult]:
    for result in results:
        print_stream_line(Screen(), result)
        yield result
