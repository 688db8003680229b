"""Starts the programs that the tests talk to, and stops them again."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[3]


@pytest.fixture
def repository() -> Path:
    return REPOSITORY


@pytest.fixture
def port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def environment(tmp_path: Path, port: int) -> dict[str, str]:
    """An environment with `slipway` and this Python on its PATH, and no cluster."""
    binary = Path(os.environ.get("SLIPWAY", REPOSITORY / "target/debug/slipway")).resolve(strict=True)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/slipway").symlink_to(binary)
    path = os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path, "KUBECONFIG": os.devnull, "LISTEN_HOST": "127.0.0.1", "LISTEN_PORT": str(port)}


@pytest.fixture
def start(environment: dict[str, str]) -> Iterator[Callable[..., subprocess.Popen]]:
    processes = []

    def start(command: list[str], folder: Path) -> subprocess.Popen:
        processes.append(subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.terminate()
    for process in processes:
        process.communicate(timeout=60)


@pytest.fixture
def start_provider(start: Callable[..., subprocess.Popen], port: int) -> Callable[[Path], None]:
    def start_provider(folder: Path) -> None:
        process = start(["python3", "provider.py"], folder)
        deadline = time.monotonic() + 60
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return
            assert process.poll() is None and time.monotonic() < deadline, "the provider does not listen"
            time.sleep(0.02)

    return start_provider
