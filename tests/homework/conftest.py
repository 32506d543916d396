"""Graded tests import `cs285` inside each test, so that a broken file costs only the tasks that use it."""

import contextlib
import io

import numpy as np
import pytest

from homework.checks import matches


@pytest.fixture
def supply_td_targets(monkeypatch):
    """Lets a task that calls `td_targets` earn its points while that task is unwritten or wrong.

    Takes a stand-in that knows the answers for one test's numbers, and uses it unless yours is right.
    """

    def supply(module, stand_in):
        from cs285.objectives import returns

        with contextlib.suppress(Exception):
            from cs285.infrastructure.engine.backend import tf

            rows = [1.0, 2.0], [10.0, 20.0], [0.0, 1.0]
            compiled = tf.function(returns.td_targets)(*map(tf.constant, rows), tf.constant([0.5, 0.5]))
            if matches(compiled, [6, 2]) and matches(
                returns.td_targets(*map(np.array, rows), 0.25), [3.5, 2]
            ):
                return
        monkeypatch.setattr(module, "td_targets", stand_in)

    return supply


@pytest.fixture
def learn(tmp_path):
    """Trains on one of toy_envs.py's environments, and returns the agent."""

    def train(algorithm, env, **settings):
        from cs285.configs import CONFIGS
        from cs285.infrastructure.rl_trainer import RL_Trainer

        run = dict(env_name=f"toy_envs:{env}-v0", size=32, eval_batch_size=0, logdir=tmp_path)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            trainer = RL_Trainer(CONFIGS[algorithm](**run, **settings))
            trainer.run_training_loop()
        return trainer.agent

    return train
