"""Real nginx as a relay on loopback."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

PROGRAM = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
needs_nginx = pytest.mark.skipif(not PROGRAM and not os.environ.get("CI"), reason="nginx is not installed")

_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass {upstream}; {settings} }}
    }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        return placeholder.getsockname()[1]


@contextmanager
def nginx(folder, upstream, settings=""):
    """Yields its URL. `settings` are directives for its one location."""
    port = free_port()
    (folder / "nginx.conf").write_text(_CONFIGURATION.format(port=port, upstream=upstream, settings=settings))
    with subprocess.Popen([PROGRAM or "nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            while not (folder / "nginx.pid").exists():  # written once it listens
                assert process.poll() is None, "nginx did not start"
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
