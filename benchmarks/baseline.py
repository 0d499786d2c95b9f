"""The script that one would write by hand for an Anthropic capture, on the fastest usual libraries.

It rebuilds each message, sums usage and takes a gap percentile. It has no diagnostics.
"""

import base64
import codecs
import itertools
import sys
from collections import Counter, defaultdict
from pathlib import Path

import orjson
from httpx_sse._decoders import SSEDecoder, SSELineDecoder


def read_stream(chunks, totals):
    decode, split_lines = codecs.getincrementaldecoder("utf-8")().decode, SSELineDecoder().decode
    parse_line = SSEDecoder().decode
    arrivals, blocks, usage = [], defaultdict(list), {}
    for arrived, data in chunks:
        for line in split_lines(decode(data)):
            if event := parse_line(line):
                arrivals.append(arrived)
                payload = orjson.loads(event.data)
                kind = payload["type"]
                if kind == "content_block_delta":
                    delta = payload["delta"]
                    piece = delta.get("text") or delta.get("thinking") or delta.get("partial_json", "")
                    blocks[payload["index"]].append(piece)
                elif kind == "message_start":
                    usage |= payload["message"]["usage"]
                elif kind == "message_delta":
                    usage |= payload["usage"]
    gaps = sorted(later - earlier for earlier, later in itertools.pairwise(arrivals))
    totals["worst_gap_p99_s"] = max(totals["worst_gap_p99_s"], gaps[int(0.99 * len(gaps))])
    totals["characters"] += sum(len("".join(pieces)) for pieces in blocks.values())
    totals.update(streams=1, events=len(arrivals), input=usage["input_tokens"], output=usage["output_tokens"])


def main(path):
    totals, open_streams = Counter(), defaultdict(list)
    with Path(path).open("rb") as file:
        for record in map(orjson.loads, file):
            if record["type"] == "chunk":
                data = record["text"].encode() if "text" in record else base64.b64decode(record["base64"])
                open_streams[record["stream"]].append((record["t"], data))
            elif record["type"] == "end":
                read_stream(open_streams.pop(record["stream"]), totals)
    sys.stdout.buffer.write(orjson.dumps(totals))


if __name__ == "__main__":
    main(sys.argv[1])
