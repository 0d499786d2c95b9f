"""What `ssescope record` says beside the report: how to reach it, and why it recorded nothing."""

import shlex
from collections.abc import Collection, Mapping

from ssescope.views import words
from ssescope.views.screen import Screen

_LISTED_OBSTACLES = 5


def print_directions(screen: Screen, way_in: str, variables: Mapping[str, str]) -> None:
    screen.line((way_in, "bold"))
    for name, value in variables.items():
        screen.line(f"  export {name}={shlex.quote(value)}")
    screen.line(("Recording until Ctrl-C.", "dim"))


def print_obstacles(screen: Screen, obstacles: Collection[str]) -> None:
    for obstacle in sorted(obstacles)[:_LISTED_OBSTACLES]:
        screen.paragraph((obstacle, "yellow"))


def print_likely_reason(screen: Screen, requests: int, is_reverse: bool) -> None:
    """Why a run recorded nothing, though nothing stood in its way."""
    if requests:
        reason = (
            f"The recorder saw {words.counted(requests, 'request')}, but no event stream and no call to a "
            "model's API, or none that --filter allows."
        )
    elif is_reverse:
        reason = (
            "No request reached the recorder. Either the client made none, or its base URL is set "
            "somewhere that outranks the environment, such as its code or a settings file."
        )
    else:
        reason = (
            "No request reached the recorder. Either the client made none, or it ignores HTTPS_PROXY, as "
            "Node 20's fetch does. For such a client, --upstream URL sets its base URL instead."
        )
    screen.paragraph(reason)
