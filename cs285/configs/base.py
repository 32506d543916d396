"""The settings that every algorithm has, and the order: defaults, then preset, then the user's."""

import contextlib
import dataclasses
import functools
import inspect
import itertools
import pkgutil
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import pydantic
from pydantic import Field

from cs285.configs.families import IMAGES, Family, family_by_name
from cs285.configs.fields import (
    Activation,
    Alias,
    Channels,
    ConvStack,
    Count,
    Discount,
    EvalBatchSize,
    Footprint,
    Given,
    Keywords,
    LearningRate,
    Names,
    Natural,
    NetworkType,
    Period,
    Positive,
    UserPath,
    WeightInit,
    settings,
)
from cs285.errors import BadInput

# These change how long a run goes and what it reports, not what it learns.
FREE_ON_RESUME = frozenset(
    "resume n_iter num_timesteps stop_at_return eval_batch_size eval_freq scalar_log_freq "
    "video_log_freq save_params info_keys quiet num_workers eager use_gpu which_gpu".split()
)
NOT_LEARNING = FREE_ON_RESUME | {"seed", "exp_name", "logdir", "best_by"}


@settings
class RunConfig:
    algorithm: ClassVar[str]
    agent_class: ClassVar[str | type]  # or where to import it from
    length_setting: ClassVar[str]  # the setting that says when the run ends
    deterministic_eval: ClassVar[bool]
    needs_actions: ClassVar[str] = ""  # "Discrete", "bounded" or "Discrete or bounded", if others will not do
    writes_dataset: ClassVar[bool] = False  # of its replay buffer, when it stops
    reads_images: ClassVar[bool] = True
    policy_gives: ClassVar[str] = ""  # algorithms that agree on this can start from each other's runs

    named: frozenset[str] | None = dataclasses.field(default=None, compare=False)
    """Not a setting: those that the caller named, which win over a preset. None once it is applied."""

    env_name: str = "CartPole-v0"
    """A Gymnasium id, or module:Id-v0 for an env that your own module registers."""
    env_kwargs: Keywords = dataclasses.field(default_factory=dict)
    """Arguments for the env, as JSON or a Python dict: '{"g": 3.7}'."""
    wrappers: Names = ()
    """Gymnasium wrappers to put round the env, innermost first: module:Name, or 'module:Name(size=4)'."""
    batched: bool = False
    """Use the env's own VectorEnv, which steps all of its copies in one call."""
    action_masks: bool = True
    """Keep to the actions that the env allows, if it says which."""
    ep_len: Count | None = None
    """Steps after which an episode is cut off. None is the env's own limit, or 1000 if it never ends."""
    frame_history_len: Count = 1
    """How many of the latest observations the agent sees at once."""
    exp_name: Annotated[str, Field(max_length=100)] = ""
    """A label for the run folder's name."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 1
    """Seeds the weights, the envs and every random choice."""
    logdir: UserPath | None = None
    """The exact run folder. None makes a new one under data/."""
    resume: UserPath | None = None
    """A run folder to carry on from its latest checkpoint, with the settings saved in it."""
    init_from: UserPath | None = None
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
    network_type: NetworkType = "auto"
    """With auto, each Box of bytes of 8x8 or more goes to a CNN, and all else to an MLP."""
    channels: Channels = "auto"
    """Whether an image's channels come before its height and width. With auto, its shape decides."""
    observation_scale: Positive | None = None
    """What pixels and other bytes are divided by. None is the largest value of their space."""
    pad_images: bool = True
    """Pad a convolution's input wherever its strides would otherwise miss the edge."""
    halve_images: bool = False
    """Show the network an image at half its height and width, each pixel the mean of four."""
    frame_differences: bool = False
    """Give a CNN the newest frame and the changes from each frame to the next, so that motion stands out."""
    cnn: ConvStack = "nature"
    """The convolutions: DeepMind's of 2015, their smaller ones of 2013, or tiny ones for halved images."""

    eval_batch_size: EvalBatchSize = 400
    """Each evaluation plays whole episodes until it has this many steps. 0 turns it off."""
    scalar_log_freq: Period = 1
    """Iterations between logs; -1 is never."""
    eval_freq: Count | None = None
    """Time between evaluations, in the unit of scalar_log_freq. None evaluates at every log."""
    video_log_freq: Period = -1
    """Time between TensorBoard videos, in the unit of scalar_log_freq; -1 is never."""
    info_keys: Names = ()
    """Entries of the env's info to log: each one's mean over an episode, and its final value."""
    quiet: bool = False
    """Print only notices and errors. The run folder is written as ever."""
    save_params: bool = False
    """Also keep a checkpoint from every log."""
    best_by: Literal["train", "eval"] = "eval"
    """What picks the best checkpoint: fresh episodes, or training's own, as when evaluation is off."""

    num_workers: Natural | None = None
    """Extra processes that step envs. Results do not depend on it. None uses the cores that pay."""
    eager: bool = False
    """Run everything uncompiled and in this process, so that print and pdb work in it."""
    use_gpu: Annotated[bool, Alias("-gpu")] = False
    """Learn on a GPU."""
    which_gpu: Annotated[Natural, Alias("-gpu_id")] = 0
    """The index of that GPU."""

    def __new__(cls, *_: object, **__: object) -> Self:
        kind: Any = cls
        is_checked = "__pydantic_validator__" in vars(cls)
        return object.__new__(cls if is_checked else checked_subclass(kind, getattr(cls, "algorithm", "")))

    @pydantic.model_validator(mode="before")
    @classmethod
    def _remember_what_was_named(cls, given: Any) -> Any:
        # `dataclasses.replace` passes its changes, and then the other fields in order, `named` first.
        values = dict(given.kwargs or {})
        changes = frozenset(itertools.takewhile(lambda name: name != "named", values))
        if (before := values.get("named", frozenset())) is not None:
            if not changes and values.keys() > before | {"named"}:  # from `dataclasses.asdict`, then edited
                shown = cls(**{name: values[name] for name in before}).values()
                changes = frozenset(k for k, x in values.items() if k != "named" and x != shown.get(k, ...))
            return {name: values[name] for name in changes | before} | {"named": changes | before}
        if "preset" in changes:
            raise ValueError("these settings have their preset filled in already. Make a new config")
        return values

    @pydantic.model_validator(mode="after")
    def _show_what_will_run(self) -> Self:
        if self.named is not None:
            vars(self).update(self._foreseen() | self.chosen())
        return self

    def __repr__(self) -> str:
        """Ends in `...` for the settings that wait for the env, or for a saved run."""
        known = self._foreseen()
        shown = [f"{name}={known[name]!r}" for name in self.names() if name in known]
        return f"{type(self).__name__}({', '.join(shown + ['...'] * (len(shown) < len(self.names())))})"

    def _foreseen(self) -> dict[str, Any]:
        """The values that a run will use, as far as they are sure before its env is made."""
        if self.named is None or self.resume or self.init_from:
            return self.chosen()
        is_altered = self.env_kwargs or self.wrappers or self.network_type != "auto"
        known = None if is_altered else family_by_name(self.env_name)
        possible = []
        for family in [known] if known else get_args(Family):
            with contextlib.suppress(BadInput):  # the run reports it, if the env is of this family
                possible.append(self.for_env(family).values())
        first, *others = possible or [self.chosen()]
        return {name: value for name, value in first.items() if all(o[name] == value for o in others)}

    @classmethod
    def create(cls, **values: Any) -> Self:
        """The constructor, with its complaints worded for the command line."""
        try:
            return cls(**values)
        except pydantic.ValidationError as error:
            problems = (
                "".join(f"--{name} {problem['input']}: " for name in problem["loc"][:1])
                + problem["msg"].removeprefix("Value error, ")
                for problem in error.errors()
            )
            raise BadInput("; ".join(problems)) from None

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls) if field.name != "named"]

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """The values beneath any preset."""
        return cls(named=None).values()

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.names()}

    def chosen(self) -> dict[str, Any]:
        """The settings that the user chose, by naming them or through `dataclasses.replace`."""
        return {
            name: value for name, value in self.values().items() if self.named is None or name in self.named
        }

    def changed(self, **changes: Any) -> Self:
        named = None if self.named is None else self.named | changes.keys()
        return self.create(named=named, **self.chosen() | changes)

    def for_env(self, family: Family, inherited: dict[str, Any] | None = None) -> Self:
        """These settings with `inherited` ones and then the preset filled in beneath, checked as a whole."""
        params = self
        if self.named is not None:
            # A default that the user's own subclass declares is a choice, and wins over the preset.
            theirs = (kind for kind in type(self).__mro__ if not kind.__module__.startswith("cs285."))
            own = {name for kind in theirs for name in inspect.get_annotations(kind)}
            preset = {name: x for name, x in self._preset_values(family).items() if name not in own}
            if self.chosen().get("cnn", preset.get("cnn")) != preset.get("cnn"):
                preset.pop("halve_images", None)  # other convolutions are made for whole images
            beneath = self.create(named=None, **preset | (inherited or {}))
            params = beneath.changed(**self.chosen())
            params.refuse_without_effect(self.chosen(), beneath, family)
            params = params.changed(**params._derived_values(self.chosen()))
        params._check()
        return params

    def for_own_network(self) -> Self:
        """A network of the user's own gets whole images, whatever the preset, unless they ask otherwise."""
        is_settled = self.init_from or "halve_images" in self.chosen()
        return self if is_settled else self.changed(halve_images=False)

    def refuse_without_effect(self, chosen: dict[str, Any], beneath: Self, family: Family) -> None:
        for name, reason in self._without_effect(family).items():
            if chosen.get(name) is not None and getattr(self, name) != getattr(beneath, name):
                raise BadInput(f"--{name} has no effect {reason}.")

    def trained_to(self, length: int, **changes: Any) -> Self:
        """The settings of a run that has begun, with a new length."""
        return self.changed(**changes | {self.length_setting: length})

    def resuming(self, saved: Self) -> Self:
        """A saved run's settings, with the changes asked for here that a resumed run can take."""
        if saved.algorithm != self.algorithm:
            raise BadInput(
                f"{self.resume} was trained with {saved.algorithm}: resume it with `cs285 {saved.algorithm}`."
            )
        chosen = self.chosen()
        if self.logdir and self.resume and self.logdir.resolve() != self.resume.resolve():
            raise BadInput("A resumed run stays in its own folder: leave out --logdir.")
        for name in chosen.keys() - FREE_ON_RESUME - {"logdir", "schedule_timesteps"}:
            if chosen[name] != getattr(saved, name):
                raise BadInput(
                    f"--{name} cannot change on --resume: the run has {getattr(saved, name)}, "
                    f"not {chosen[name]}. Leave it out, or start a new run."
                )
        params = saved.trained_to(chosen.get(self.length_setting, saved.length), **chosen)
        return params.changed(**params._giving_way(chosen))

    @property
    def length(self) -> int:
        return int(getattr(self, self.length_setting))

    @property
    def folder_prefix(self) -> str:
        return f"{self.algorithm}_"

    @property
    def evaluates(self) -> bool:
        return self.eval_batch_size > 0 and (self.eval_freq or self.scalar_log_freq) != -1

    @classmethod
    def is_own_algorithm(cls) -> bool:
        """Ours name their agent's class, so that reading flags need not import it."""
        return not isinstance(getattr(cls, "agent_class", None), str)

    @classmethod
    def agent(cls) -> type:
        if not hasattr(cls, "agent_class"):
            raise BadInput(
                f"This run is of the algorithm {cls.algorithm}. Open it through that one's own file."
            )
        return pkgutil.resolve_name(cls.agent_class) if isinstance(cls.agent_class, str) else cls.agent_class

    @property
    def learns_per_iteration(self) -> int:
        """How many times the trainer calls the agent's `learn`."""
        return self.num_agent_train_steps_per_iter

    @property
    def given(self) -> Given:
        return Given()

    @property
    def logged_steps_per_iteration(self) -> int:
        return 1

    def memory_needs(self, bytes_of: Footprint) -> dict[str, float]:
        """Lower bounds in bytes, by the flags that decide them."""
        return {"--size and --n_layers": bytes_of.network(self.size, self.n_layers)}

    def notes(self, family: Family) -> list[str]:
        """For the first screen."""
        return []

    def _preset_values(self, family: Family) -> dict[str, Any]:
        return {}

    def _derived_values(self, chosen: dict[str, Any]) -> dict[str, Any]:
        """Settings that follow from others, fixed at the start so that resuming keeps them."""
        return self._giving_way(chosen)

    def _giving_way(self, chosen: dict[str, Any]) -> dict[str, Any]:
        """Settings that give way to the user's choice of others, on a resume too."""
        fitted: dict[str, Any] = {}
        if not self.evaluates:
            fitted["best_by"] = "train"
        if self.eval_freq and self.eval_freq < self.scalar_log_freq:  # each evaluation brings a log
            fitted["eval_freq"] = None
        if self.eager:
            fitted["num_workers"] = None
        return {name: value for name, value in fitted.items() if name not in chosen}

    def _without_effect(self, family: Family) -> dict[str, str]:
        """The settings that nothing would read, each with the reason."""
        images, one_image = ("cnn", "channels", "pad_images"), ("halve_images", "frame_differences")
        return (
            unless(self.use_gpu, "without --use_gpu", "which_gpu")
            | unless(family in IMAGES, "unless the observations are images for a CNN", *images)
            | unless(family in ("pixels", "atari"), "unless the observation is one image", *one_image)
            | unless(self.frame_history_len > 1, "while --frame_history_len is 1", "frame_differences")
            | unless(
                self.eval_batch_size, "with --eval_batch_size 0, which turns evaluation off", "eval_freq"
            )
            | unless(self.evaluates or not self.eval_batch_size, "while logs are off", "eval_batch_size")
            | unless(self._has_hidden_layers, "with --n_layers 0", "size", "activation")
        )

    @property
    def _has_hidden_layers(self) -> bool:
        return self.n_layers > 0

    def _check(self) -> None:
        """Refuse settings that contradict each other."""
        if self.best_by == "eval" and not self.evaluates:
            raise BadInput("--best_by eval needs evaluations, which are off. Use --best_by train.")
        if self.eager and self.num_workers:
            raise BadInput(
                "--eager keeps everything in this process, for the debugger. Leave out --num_workers."
            )
        if self.save_params and self.scalar_log_freq == -1:
            raise BadInput("--save_params saves at every log, and --scalar_log_freq -1 turns logs off.")


@functools.cache
def checked_subclass(base: Any, algorithm: str, *added: str) -> Any:
    """For a user's class that checks no values yet, and for settings that a saved run has added."""
    own = {} if "__dataclass_fields__" in vars(base) else inspect.get_annotations(base)
    namespace = {"__annotations__": own | dict.fromkeys(added, Any), "__module__": base.__module__}
    return settings(type(base.__name__, (base,), namespace | dict.fromkeys(added) | {"algorithm": algorithm}))


def unless(in_use: object, reason: str, *names: str) -> dict[str, str]:
    return {} if in_use else dict.fromkeys(names, reason)
