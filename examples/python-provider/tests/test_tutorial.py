"""The tutorial shows the example's code, and works when it is followed."""

import re
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest


class Block(NamedTuple):
    language: str
    text: str
    file: str | None


@pytest.fixture
def blocks(repository: Path) -> list[Block]:
    page = (repository / "docs/provider-tutorial.md").read_text(encoding="utf-8")
    found = re.finditer(r"(?:Write\s`(?P<file>[^`]+)`:\n\n)?```(?P<language>\w+)\n(?P<text>.*?)```", page, re.DOTALL)
    return [Block(**block.groupdict()) for block in found]


def program(blocks: list[Block]) -> str:
    return "\n\n".join(block.text for block in blocks if block.language == "python")


def test_the_page_shows_the_whole_example(repository, blocks):
    example = repository / "examples/python-provider"
    assert program(blocks) == (example / "provider.py").read_text()
    assert Block("yaml", (example / "provider.yaml").read_text(), "provider.yaml") in blocks


def test_the_provider_has_under_100_lines(repository):
    assert len((repository / "examples/python-provider/provider.py").read_text().splitlines()) < 100


def test_a_reader_can_follow_it(repository, blocks, tmp_path, port, environment, start, start_provider):
    (tmp_path / "slipway").symlink_to(repository)
    folder = tmp_path / "demo"
    exports = ""
    output = ""

    def run(script: str, folder: Path) -> str:
        command = ["bash", "-ec", exports + script]
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, f"{script}{result.stdout}{result.stderr}"
        return result.stdout

    first, *rest = [block for block in blocks if block.language != "python"]
    run(first.text, tmp_path)
    (folder / "provider.py").write_text(program(blocks))
    for block in rest:
        if block.file:
            (folder / block.file).write_text(block.text.replace(":8443", f":{port}"))
        elif block.language == "text":
            pattern = ".+".join(map(re.escape, block.text.rstrip().split("…")))
            assert re.search(f"^{pattern}$", output, re.DOTALL | re.MULTILINE), output
        elif block.text == "slipway dev\n":
            dev = start(shlex.split(block.text), folder)
            exports = dev.stdout.readline() + dev.stdout.readline()
            assert "export KUBECONFIG=" in exports
        elif block.text == "python3 provider.py\n":
            start_provider(folder)
        else:
            assert block.language == "sh", block
            output = run(block.text, folder)

    assert "slipway provider check" in rest[-1].text
    assert run("./cloud.py list", folder) == "[]\n"
