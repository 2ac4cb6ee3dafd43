"""Starts the servers of `services/` on loopback."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SERVICES = Path(__file__).resolve().parent.parent / "services"


@contextmanager
def start_service(name: str, port: int, **environment: str) -> Iterator[str]:
    """Yields the address of the server."""
    with tempfile.TemporaryDirectory() as directory:
        command = [str(SERVICES / name), "start", directory, str(port)]
        try:
            yield subprocess.check_output(command, text=True, env=os.environ | environment).strip()
        finally:
            subprocess.run([SERVICES / name, "stop", directory], check=True)
