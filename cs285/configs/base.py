"""The settings that every algorithm has, and the order: defaults, then preset, then the user's."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic
from pydantic import Field

from cs285.configs.fields import (
    Activation,
    Alias,
    ConvStack,
    Count,
    Discount,
    EvalBatchSize,
    Family,
    JsonObject,
    LearningRate,
    Natural,
    Period,
    WeightInit,
    settings,
)
from cs285.errors import BadInput

# These change how long a run goes and what it reports, not what it learns.
FREE_ON_RESUME = frozenset(
    "resume n_iter num_timesteps stop_at_return eval_batch_size eval_freq scalar_log_freq "
    "video_log_freq save_params num_workers eager use_gpu which_gpu".split()
)


@settings
class RunConfig:
    algorithm: ClassVar[str]
    agent_class: ClassVar[str]
    length_setting: ClassVar[str]  # the setting that says when the run ends
    deterministic_eval: ClassVar[bool]

    env_name: str = "CartPole-v0"
    """A Gymnasium id, or module:Id-v0 for an env that your own module registers."""
    env_kwargs: JsonObject = dataclasses.field(default_factory=dict)
    """Arguments for the env, as JSON: '{"g": 3.7}'."""
    ep_len: Count | None = None
    """Steps after which an episode is cut off. None is the env's own limit, else 1000."""
    frame_history_len: Count = 1
    """How many of the latest observations the agent sees at once."""
    exp_name: Annotated[str, Field(max_length=100)] = "todo"
    """A label for the run folder's name."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 1
    """Seeds the weights, the envs and every random choice."""
    logdir: Path | None = None
    """The exact run folder. None makes a new one under data/."""
    resume: Path | None = None
    """A run folder to carry on from its latest checkpoint, with the settings saved in it."""
    init_from: Path | None = None
    """A run folder or checkpoint whose policy this new run starts from. Its env is the default."""
    stop_at_return: float | None = None
    """Stop once Train_AverageReturn reaches this."""

    discount: Discount = 1.0
    """Gamma: the weight of a reward that comes one step later."""
    learning_rate: LearningRate = 5e-3
    """Adam's step size."""
    num_agent_train_steps_per_iter: Count = 1
    """How many times the agent samples its buffer and trains after each collection."""
    n_layers: Annotated[Natural, Alias("-l")] = 2
    """Hidden dense layers in each network."""
    size: Annotated[Count, Alias("-s")] = 64
    """Units in each hidden dense layer."""
    activation: Activation = "tanh"
    """The hidden dense layers' activation."""
    weight_init: WeightInit = "glorot"
    """How weights start. With he, the output layer starts at zero."""
    cnn: ConvStack = "nature"
    """The convolutions for images: nature is 32x8/4, 64x4/2, 64x3/1; small is 16x8/4, 32x4/2."""

    eval_batch_size: EvalBatchSize = 400
    """Each evaluation plays whole episodes until it has this many steps. 0 turns it off."""
    scalar_log_freq: Period = 1
    """Iterations between logs; -1 is never."""
    eval_freq: Count | None = None
    """Time between evaluations, in the unit of scalar_log_freq. None evaluates at every log."""
    video_log_freq: Period = -1
    """Time between TensorBoard videos, in the unit of scalar_log_freq; -1 is never."""
    save_params: bool = False
    """Also keep a checkpoint from every log."""
    best_by: Literal["train", "eval"] = "train"
    """Whether Train_AverageReturn or Eval_AverageReturn picks the best checkpoint."""

    num_workers: Natural | None = None
    """Extra processes that step envs. Results do not depend on it. None uses the cores that pay."""
    eager: bool = False
    """Run the learning code uncompiled, so that print and pdb work in it."""
    use_gpu: Annotated[bool, Alias("-gpu")] = False
    """Learn on a GPU."""
    which_gpu: Annotated[Natural, Alias("-gpu_id")] = 0
    """The index of that GPU."""

    named: frozenset[str] | None = dataclasses.field(default=None, repr=False, compare=False)
    """Not a setting: those that the caller named, which win over a preset. None once it is applied."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _remember_what_was_named(cls, given: Any) -> Any:
        return {"named": frozenset(given.kwargs or ()), **(given.kwargs or {})}

    @classmethod
    def create(cls, **values: Any) -> Self:
        """The constructor, with its complaints worded for the command line."""
        try:
            return cls(**values)
        except pydantic.ValidationError as error:
            problems = (
                f"--{problem['loc'][0]} {problem['input']}: {problem['msg'].removeprefix('Value error, ')}"
                for problem in error.errors()
            )
            raise BadInput("; ".join(problems)) from None

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls) if field.name != "named"]

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.names()}

    def chosen(self) -> dict[str, Any]:
        """The settings that the user chose, by naming them or through `dataclasses.replace`."""
        defaults = type(self)().values()
        return {
            name: value
            for name, value in self.values().items()
            if self.named is None or name in self.named or value != defaults[name]
        }

    def changed(self, **changes: Any) -> Self:
        named = None if self.named is None else self.named | changes.keys()
        return self.create(**self.values() | changes, named=named)

    def for_env(self, family: Family, inherited: dict[str, Any] | None = None) -> Self:
        """These settings with `inherited` ones and then the preset filled in beneath, checked as a whole."""
        params = self
        if self.named is not None:
            preset = self.create(**self._preset_values(family) | (inherited or {})).values()
            params = self.create(**preset | self.chosen(), named=None)
            for name, reason in params._without_effect(family).items():
                if name in self.chosen() and getattr(params, name) != preset[name]:
                    raise BadInput(f"--{name} has no effect {reason}.")
            params = params.changed(**params._derived_values(self.chosen()))
        params._check()
        return params

    def resuming(self, saved: Self) -> Self:
        """A saved run's settings, with the changes asked for here that a resumed run can take."""
        if saved.algorithm != self.algorithm:
            raise BadInput(
                f"{self.resume} was trained with {saved.algorithm}: resume it with `cs285 {saved.algorithm}`."
            )
        chosen = self.chosen()
        if self.logdir and self.resume and self.logdir.resolve() != self.resume.resolve():
            raise BadInput("A resumed run stays in its own folder: leave out --logdir.")
        for name in chosen.keys() - FREE_ON_RESUME - {"logdir"}:
            if chosen[name] != getattr(saved, name):
                raise BadInput(
                    f"--{name} cannot change on --resume: the run has {getattr(saved, name)}, "
                    f"not {chosen[name]}. Leave it out, or start a new run."
                )
        return saved.changed(**chosen)

    @property
    def length(self) -> int:
        return int(getattr(self, self.length_setting))

    @property
    def folder_prefix(self) -> str:
        return f"{self.algorithm}_"

    def _preset_values(self, family: Family) -> dict[str, Any]:
        return {}

    def _derived_values(self, chosen: dict[str, Any]) -> dict[str, Any]:
        """Settings that follow from others, fixed at the start so that resuming keeps them."""
        return {}

    def _without_effect(self, family: Family) -> dict[str, str]:
        """The settings that nothing would read, each with the reason."""
        return unless(self.use_gpu, "without --use_gpu", "which_gpu") | unless(
            family in ("pixels", "atari"), "unless the observations are images", "cnn"
        )

    def _check(self) -> None:
        """Refuse settings that contradict each other."""
        never_evaluates = not self.eval_batch_size or (self.scalar_log_freq == -1 and not self.eval_freq)
        if self.best_by == "eval" and never_evaluates:
            raise BadInput("--best_by eval needs evaluations, which are off. Use --best_by train.")
        if self.save_params and self.scalar_log_freq == -1:
            raise BadInput("--save_params saves at every log, and --scalar_log_freq -1 turns logs off.")


def unless(in_use: object, reason: str, *names: str) -> dict[str, str]:
    return {} if in_use else dict.fromkeys(names, reason)
