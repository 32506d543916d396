import itertools
import sys

import hypothesis
import pytest

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def trainer(tmp_path):
    """Makes a trainer with tiny settings, in a folder of its own."""
    from helpers import TINY

    from cs285.configs import CONFIGS
    from cs285.infrastructure.rl_trainer import RL_Trainer

    folders = (tmp_path / f"run{i}" for i in itertools.count())

    def make(algorithm, *, parts=None, **settings):
        if "resume" not in settings:
            base = dict(env_name="CartPole-v1", eval_batch_size=0, num_workers=0, logdir=next(folders))
            settings = base | TINY[algorithm] | settings
        return RL_Trainer(CONFIGS[algorithm].create(**settings), **(parts or {}))

    return make


@pytest.fixture
def train(trainer):
    def run(*args, **settings):
        made = trainer(*args, **settings)
        made.run_training_loop()
        return made

    return run


@pytest.fixture(autouse=True)
def compiled_again_after_each_test():
    yield
    if "tensorflow" in sys.modules:
        sys.modules["tensorflow"].config.run_functions_eagerly(False)
