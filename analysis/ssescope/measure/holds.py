"""How long a relay held each piece of a stream that was recorded on both of its sides.

Each side is timed from its own request, so the two clocks need not agree. What every piece has in
common is the network's round trip and the relay's time to pass the request on, which is no holding.
"""

import numpy as np
from msgspec import Struct

from ssescope.arrays import NO_FLOATS, Floats
from ssescope.measure.digest import Channel, Digest, shared_ends
from ssescope.measure.lumps import HELD_S

SLACK_S = 0.01  # two recorders' timestamps agree no better
_REACTION_S = 0.003  # a relay that passes a write straight on does so within this


class Holds(Struct):
    """For each delta that the origin sent and the client got. Seconds from each side's own request."""

    sent: Floats
    received: Floats
    characters: Floats
    origin_ended: float
    end_delay: float | None  # between the two sides' last chunks
    is_paced: bool  # the client's deltas came one by one
    in_one_lump: bool

    @property
    def delays(self) -> Floats:
        return self.received - self.sent

    @property
    def replayed(self) -> bool:
        """The client's pace is the relay's own: it began once the origin had finished, and took its time."""
        return self.is_paced and self._waited_for_the_end

    @property
    def _waited_for_the_end(self) -> bool:
        return bool(self.received.min() > self.origin_ended - SLACK_S) and not self.mirrored(HELD_S)

    def mirrored(self, within_s: float, share: float = 95) -> bool:
        """Whether that percentage of the deltas kept the origin's pace."""
        return bool(np.percentile(self.delays, share) - self.delays.min() <= within_s)

    @property
    def keeps_own_time(self) -> bool:
        """Most releases come when the origin has not just written, so a clock must set them off."""
        order = np.lexsort([self.sent, self.received])
        newest = order[:-1][np.diff(self.received[order]) > SLACK_S]  # of each release but the last
        return bool(len(newest) and np.median(self.delays[newest]) - self.transit > _REACTION_S)

    @property
    def transit(self) -> float:
        """The delay that is not holding: that of whatever passed quickest."""
        quickest = float(self.delays.min())
        if (self.is_paced or self.in_one_lump) and self._waited_for_the_end:  # the first piece was quickest
            return min(quickest, float(self.received.min()) - self.origin_ended)
        if self.end_delay is None or self.end_delay < -SLACK_S:  # the client's stream ended first
            return quickest
        return min(quickest, self.end_delay)


def measure_holds(origin: Digest, client: Digest) -> Holds | None:
    """None if the two have no content in common whose times are known."""
    matches = [
        _match(channel, client.channels[name])
        for name, channel in origin.channels.items()
        if name in client.channels
    ]
    sent, received, characters = np.concatenate([np.empty((3, 0)), *matches], axis=1)
    if not len(sent):
        return None
    end_delay = None
    if origin.last_chunk_s is not None and client.last_chunk_s is not None:
        end_delay = client.last_chunk_s - origin.last_chunk_s
    arrivals = [channel.times for channel in client.channels.values() if channel.times is not None]
    gaps = np.diff(np.sort(np.concatenate(arrivals)))
    is_paced = bool(2 * np.count_nonzero(gaps > _REACTION_S / 2) > len(gaps))
    ended = origin.last_chunk_s or float(sent.max())
    return Holds(sent, received, characters, ended, end_delay, is_paced, client.in_one_lump)


def _match(origin: Channel, client: Channel) -> Floats:
    """Matches deltas by their place in the content, so it does not matter how the relay cut them."""
    if origin.times is None or client.times is None:
        return np.array([NO_FLOATS] * 3)
    places = origin.ends
    if growth := len(client.text) - len(origin.text):  # only what precedes or follows the change has a place
        start, end = shared_ends(origin.text, client.text)
        beyond = len(client.text) + 1
        places = np.select(
            [places <= start, places > len(origin.text) - end], [places, places + growth], beyond
        )
    received = np.append(client.times, np.nan)[client.ends.searchsorted(places)]
    columns = np.array([origin.times, received, np.diff(origin.ends, prepend=0)])
    known: Floats = columns[:, ~np.isnan(origin.times + received)]
    return known
