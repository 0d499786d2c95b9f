"""The certificate authorities that the user's programs trust without the recorder."""

import os
import re
import ssl
from contextlib import suppress
from pathlib import Path

import certifi

BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "DENO_CERT",
    "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "PIP_CERT",
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def usual_roots() -> bytes:
    """One PEM bundle of the public roots, the system's, and any that the environment names."""
    system = ssl.get_default_verify_paths().openssl_cafile
    certificates: list[bytes] = []
    for path in {certifi.where(), system, *map(os.environ.get, BUNDLE_VARIABLES)}:
        with suppress(OSError):
            certificates += _CERTIFICATE.findall(Path(path).read_bytes()) if path else []
    return b"".join(certificate + b"\n" for certificate in dict.fromkeys(certificates))
