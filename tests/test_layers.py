"""Imports run one way, as docs/architecture.md says."""

import ast

from helpers import CHECKOUT

# Lowest first. A module may import from its own layer and from those below.
LAYERS = [
    ("errors",),
    ("configs",),
    ("objectives", "infrastructure", "policies.snapshots"),
    ("policies", "critics"),
    ("agents",),
    ("infrastructure.rl_trainer", "infrastructure.run_state"),
    ("experiments",),
    ("cli", "__main__", "__init__"),
]


def layer(module):
    matches = [
        (len(p), i) for i, names in enumerate(LAYERS) for p in names if f"{module}.".startswith(f"{p}.")
    ]
    return max(matches)[1]


def test_no_module_imports_from_a_layer_above_it():
    package, upward = CHECKOUT / "cs285", []
    for path in package.rglob("*.py"):
        own = ".".join(path.relative_to(package).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("cs285."):
                imported = (f"{node.module[6:]}.{alias.name}" for alias in node.names)
                upward += [(own, name) for name in imported if layer(name) > layer(own)]
    assert not upward
