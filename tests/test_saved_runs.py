"""Runs saved by a release open, whole, in every later one. Never regenerate these fixtures."""

import json
import shutil

import pytest
from helpers import CHECKOUT, TINY, progress
from numpy.testing import assert_allclose

import cs285

FORMAT_1 = CHECKOUT / "tests/fixtures/format1"


@pytest.mark.parametrize("algorithm", TINY)
def test_format_1_loads_and_resumes(train, tmp_path, algorithm):
    run = shutil.copytree(FORMAT_1 / algorithm, tmp_path / "old")
    known = json.loads((FORMAT_1 / "outputs.json").read_text())[algorithm]
    agent = cs285.load(run)
    assert_allclose(agent.actor.get_action(known["obs"], deterministic=True), known["actions"], atol=1e-5)
    assert_allclose(agent.critic.forward(known["obs"]), known["values"], atol=1e-5)
    assert cs285.load(run, best=True).spaces == agent.spaces
    params, rows = agent.agent_params, progress(run)
    train(algorithm, resume=run, **{params.length_setting: 2 * params.length})
    assert progress(run)[: len(rows)] == rows and len(progress(run)) == 2 * len(rows)
