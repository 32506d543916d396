"""The docs' Python examples run, their training commands parse, and their links lead somewhere."""

import re
import shlex

import pytest
from helpers import CHECKOUT, SCRIPTS

from cs285.configs import CONFIGS
from cs285.configs.flags import parse_flags

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
EXAMPLES = re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL)
COMMANDS = re.findall(
    r"^ *(?:python scripts/(run_\S+)|cs285 (pg|ac|dqn|ppo|trpo))( [^#\n]*)", TEXT, re.MULTILINE
)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_python_examples(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example, names)
    if "agent" in names:
        assert list(tmp_path.glob("data/*/checkpoints/best.ckpt"))
    else:
        names["test_negative_rewards"]()


def test_training_commands_are_valid():
    assert len(COMMANDS) > 10
    for script, algorithm, flags in COMMANDS:
        parse_flags(CONFIGS[algorithm or SCRIPTS[script]], shlex.split(flags), "docs")


def test_flags_and_links_exist():
    settings = {name for config in CONFIGS.values() for name in config().values()}
    others = "help no_NAME best episodes deterministic assignment out hidden time_limit memory_limit autograder seeds"
    assert set(re.findall(r"[ `]--(\w+)", TEXT)) <= settings | set(others.split())
    for page in PAGES:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
