"""Experts to imitate: our own, any saved run, and the course's pickles."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from cs285.configs.fields import VIEW_SETTINGS
from cs285.configs.saved import from_saved
from cs285.errors import BadInput
from cs285.infrastructure.collecting.snapshots import (
    Categorical,
    Gaussian,
    NumpyMLP,
    Snapshot,
    SquashedGaussian,
)
from cs285.infrastructure.environments.making import EnvRecipe
from cs285.infrastructure.environments.spaces import Spaces, center_and_scale
from cs285.infrastructure.runs.checkpoints import Checkpoints, read_run
from cs285.infrastructure.runs.loading import agent_from
from cs285.infrastructure.saving.pickles import reading_pickle

SHIPPED = Path(__file__).parents[2] / "experts"
PARTS = ("kernel", "bias", "activation")


@dataclasses.dataclass
class NumpyExpert:
    file: Path
    network: NumpyMLP
    kind: str = "Gaussian"  # or Categorical, or SquashedGaussian, which gives a log deviation too

    @property
    def ob_dim(self) -> int:
        return len(self.network.layers[0][0])

    def check_fits(self, spaces: Spaces) -> None:
        outputs = len(self.network.layers[-1][1]) // (1 + (self.kind == "SquashedGaussian"))
        if self.kind == "Categorical":
            suits = isinstance(spaces.action, Discrete) and spaces.action.n == outputs
        else:
            suits = spaces.continuous and math.prod(spaces.action.shape or ()) == outputs
        if not suits or spaces.input_shape != (self.ob_dim,):
            raise BadInput(
                f"The expert in {self.file} reads {self.ob_dim} numbers and gives {outputs}. This env gives "
                f"inputs of shape {spaces.input_shape}, and takes {spaces.action}."
            )

    def player(self, spaces: Spaces, recipe: EnvRecipe) -> Snapshot:
        if isinstance(spaces.action, Discrete):
            return Categorical(self.network, int(spaces.action.n), deterministic=True)
        center, scale = center_and_scale(spaces.action)
        if self.kind == "SquashedGaussian":
            return SquashedGaussian(self.network, center, scale, deterministic=True)
        zero = np.zeros_like(scale)
        return Gaussian(self.network, zero, zero + 1, zero, deterministic=True)


class SavedExpert:
    ob_dim = None  # its env is known, so its width tells nothing more

    def __init__(self, run: Path) -> None:
        self._saved, self.file = read_run(run), run if run.is_file() else Checkpoints(run).newest_whole()
        self.params = from_saved(self._saved["settings"])
        self._spaces = Spaces.from_description(self._saved["spaces"])
        self.has_own_env = "env_fn" in self._saved["own_parts"]
        if own := self._saved["own_parts"].keys() - {"env_fn"}:
            raise BadInput(
                f"The expert in {run} needs its own {min(own)}, which a run folder does not hold. "
                "Record its episodes with `collect` from Python, and clone that dataset."
            )

    @property
    def view_settings(self) -> dict[str, Any]:
        view = self._spaces.view
        seen = {name: getattr(view, name) for name in VIEW_SETTINGS if name != "observation_scale"}
        return seen | {"action_masks": view.masks}

    def check_fits(self, spaces: Spaces) -> None:
        dataclasses.replace(self._spaces, view=spaces.view).check_fits(spaces, "The expert")
        if (self._spaces.input_shape, self._spaces.image_axes) != (spaces.input_shape, spaces.image_axes):
            raise BadInput(
                f"The expert reads inputs of shape {self._spaces.input_shape}, and the learner would have "
                f"{spaces.input_shape}. Leave out the settings for frames, channels, masks and network type."
            )

    def player(self, spaces: Spaces, recipe: EnvRecipe) -> Snapshot:
        agent = agent_from(self._saved)
        agent.expect_env(recipe)
        snapshot = agent.actor.snapshot()
        snapshot.deterministic = True
        return snapshot


def shipped_file(env_name: str) -> Path:
    files = {file.stem: file for file in sorted(SHIPPED.glob("*.npz"))}
    if env_name not in files:
        raise BadInput(
            f"We have no expert for {env_name}, only for {', '.join(files)}. Train one with another "
            "algorithm and name its run folder with --expert_policy_file, or clone a --dataset."
        )
    return files[env_name]


def open_expert(path: Path) -> NumpyExpert | SavedExpert:
    if not path.exists():
        raise BadInput(f"There is no expert at {path}. Name a run folder, a checkpoint or a pickle.")
    if path.is_dir() or path.suffix == ".ckpt":
        return SavedExpert(path)
    return _read_shipped(path) if path.parent == SHIPPED else _read_pickle(path)


def write_shipped(snapshot: Snapshot, path: Path) -> None:
    """For a plain MLP. A Gaussian that is not squashed must have actions between -1 and 1."""
    network = snapshot.network
    assert isinstance(network, NumpyMLP)
    scaling = network.standardize or (np.float32(0), np.float32(1), math.inf)
    arrays: dict[str, Any] = dict(zip(("mean", "std", "limit"), scaling, strict=True))
    for i, layer in enumerate(network.layers):
        arrays |= {f"{name}_{i}": part for name, part in zip(PARTS, layer, strict=True)}
    np.savez(path, layers=len(network.layers), kind=type(snapshot).__name__, **arrays)


def _read_shipped(path: Path) -> NumpyExpert:
    with np.load(path) as saved:
        parts = [[saved[f"{name}_{i}"] for name in PARTS] for i in range(saved["layers"])]
        layers = [(kernel, bias, str(activation)) for kernel, bias, activation in parts]
        network = NumpyMLP(layers, (saved["mean"], saved["std"], float(saved["limit"])))
        return NumpyExpert(path, network, str(saved["kind"]))


def _read_pickle(path: Path) -> NumpyExpert:
    def affine(part: Any, activation: str) -> tuple[np.ndarray, np.ndarray, str]:
        kernel, bias = (np.asarray(part["AffineLayer"][name], np.float32) for name in "Wb")
        return kernel, bias.ravel(), activation

    with reading_pickle(path, "an expert policy") as content:
        policy, activation = content["GaussianPolicy"], content["nonlin_type"]
        if activation not in ("tanh", "lrelu"):
            raise ValueError(f"its activation is {activation!r}")
        hidden = policy["hidden"]["FeedforwardNet"]
        order = sorted(hidden, key=lambda name: int(name.removeprefix("layer_")))
        layers = [*(affine(hidden[name], activation) for name in order), affine(policy["out"], "linear")]
        moments = policy["obsnorm"]["Standardizer"]
        mean, mean_square = (np.asarray(moments[name], float).ravel() for name in ("mean_1_D", "meansq_1_D"))
        std = 1e-6 + np.sqrt(np.maximum(mean_square - mean**2, 0))
        network = NumpyMLP(layers, (mean.astype(np.float32), std.astype(np.float32), math.inf))
        if not np.isfinite(network(mean[None])).all():  # which also shows that the layers fit each other
            raise ValueError("it holds NaN or infinity")
    return NumpyExpert(path, network)
