import gc
import itertools
import sys

import hypothesis
import pytest

gc.set_threshold(200_000)  # as the command does: tracing makes many objects that live on
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def trainer(tmp_path):
    """Makes a trainer with tiny settings, in a folder of its own."""
    from helpers import EVERY_TINY

    from cs285.configs import CONFIGS
    from cs285.infrastructure.rl_trainer import RL_Trainer

    folders = (tmp_path / f"run{i}" for i in itertools.count())

    def make(algorithm, *, parts=None, **settings):
        if "resume" not in settings:
            base = dict(env_name="CartPole-v1", eval_batch_size=0, num_workers=0, logdir=next(folders))
            settings = base | EVERY_TINY[algorithm] | settings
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
def only_the_extras_of_its_suite(request, monkeypatch):
    """`make.py test` installs none of these, so a fast test must not pass just because they are here."""
    if not request.node.get_closest_marker("slow"):
        for module in ("Box2D", "envpool", "ray"):
            monkeypatch.setitem(sys.modules, module, None)


@pytest.fixture(autouse=True)
def seeded():
    """A network that is built outside an agent draws its first weights from the global generators."""
    from cs285.infrastructure.process.seeds import seed_globals

    seed_globals(0)


@pytest.fixture(autouse=True)
def compiled_again_after_each_test():
    yield
    if "tensorflow" in sys.modules:
        sys.modules["tensorflow"].config.run_functions_eagerly(False)


@pytest.fixture
def refused(monkeypatch, capsys, tmp_path):
    """Runs a command that must be refused with nothing changed, and gives its message."""
    from cs285 import cli

    monkeypatch.chdir(tmp_path)

    def contents():
        paths = (path for path in tmp_path.rglob("*") if "__pycache__" not in path.parts)
        return {path: path.is_file() and path.read_bytes() for path in paths}

    def call(*args):
        before = contents()
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["cs285", *map(str, args)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        assert ending.value.code == 2 and contents() == before
        return capsys.readouterr().err

    return call


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, and gives what it printed."""
    from cs285 import cli

    monkeypatch.chdir(tmp_path)

    def call(*args):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["cs285", *map(str, args)])
        cli.main()
        return capsys.readouterr()

    return call


@pytest.fixture
def figures(monkeypatch):
    """Every figure that gets saved."""
    from cs285.infrastructure.reporting import charts

    saved, save = [], charts.save
    monkeypatch.setattr(charts, "save", lambda figure, path: (saved.append(figure), save(figure, path)))
    return saved


@pytest.fixture
def save_always(monkeypatch):
    from cs285.infrastructure.runs.checkpoints import Checkpoints

    monkeypatch.setattr(Checkpoints, "is_due", lambda _: True)
