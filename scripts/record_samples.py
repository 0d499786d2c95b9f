"""Write samples/model-direct.jsonl and samples/model-nginx.jsonl from a running llama.cpp server.

    python scripts/record_samples.py http://127.0.0.1:8080

Each call goes client -> recorder -> nginx -> recorder -> model, so both files hold the same calls.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ssescope.live.recorder import recording

SAMPLES = Path(__file__).parents[1] / "samples"
PROMPTS = ("In two sentences, why is the sky blue?", "In two sentences, what does a web server do?")
NGINX_CONF = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    gzip on;
    gzip_types text/event-stream;
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass {upstream};
            proxy_http_version 1.1;
            proxy_ignore_headers X-Accel-Buffering;  # with it, llama.cpp turns nginx's buffering off
        }}
    }}
}}
"""


def calls() -> Iterator[tuple[str, dict[str, Any]]]:
    shared = {"model": "smollm2-135m-instruct", "stream": True, "temperature": 0}
    for prompt in PROMPTS:
        chat = shared | {"messages": [{"role": "user", "content": prompt}], "max_tokens": 200}
        yield "/v1/messages", chat
        yield "/v1/chat/completions", chat | {"stream_options": {"include_usage": True}}
        yield "/v1/responses", shared | {"input": prompt, "max_output_tokens": 200}


@contextmanager
def nginx(upstream: str, folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        address = placeholder.getsockname()
    (folder / "nginx.conf").write_text(NGINX_CONF.format(port=address[1], upstream=upstream))
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            while not (folder / "nginx.pid").exists():  # written once it listens
                if process.poll() is not None:
                    sys.exit("nginx did not start.")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{address[1]}"
        finally:
            process.terminate()


def main(model_url: str) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    headers = {"Content-Type": "application/json", "Accept-Encoding": "gzip"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        direct, relayed = folder / "model-direct.jsonl", folder / "model-nginx.jsonl"
        with (
            recording(direct, upstream=model_url, settings=["sse_label=direct"]) as inner,
            nginx(inner.url, folder) as relay_url,
            recording(relayed, upstream=relay_url, settings=["sse_label=nginx"]) as outer,
        ):
            for path, body in calls():
                request = urllib.request.Request(outer.url + path, json.dumps(body).encode(), headers)
                with opener.open(request) as response:
                    response.read()
        for capture in (direct, relayed):
            (SAMPLES / capture.name).write_bytes(capture.read_bytes())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
