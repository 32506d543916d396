"""The dataset and the expert that a run learns from: opening them, checking them, and handing them over."""

import contextlib
import dataclasses
import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gymnasium.envs.registration import EnvSpec

from cs285.configs import RunConfig
from cs285.configs.families import NO_ENV
from cs285.configs.fields import Given
from cs285.errors import BadInput
from cs285.infrastructure.environments.making import EnvRecipe
from cs285.infrastructure.environments.naming import find_spec
from cs285.infrastructure.environments.probing import scale_of_codes
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.process.seeds import Stream, derive_seed
from cs285.infrastructure.replay_buffer.dataset_files import open_dataset, open_shipped
from cs285.infrastructure.replay_buffer.datasets import Dataset
from cs285.infrastructure.runs import warm_start
from cs285.infrastructure.runs.experts import SavedExpert, open_expert, shipped_file
from cs285.infrastructure.runs.memory import GB, usable_memory
from cs285.infrastructure.utils import sample_trajectories

if TYPE_CHECKING:
    from cs285.agents.base_agent import BaseAgent

ANT_WITH_CONTACTS = 111  # numbers, where Ant-v4 by itself gives 27
EPISODES_TO_SEE_BYTES = 100
WITHOUT_ENV = (
    "there is no env to play, so nothing is evaluated. If you have the dataset's env, name it with "
    "--env_name, and any wrappers with --wrappers."
)


def still_needed(given: Given) -> Given:
    """By a resumed run, whose checkpoint holds the steps that it was given."""
    return Given(expert=given.expert, asks_expert=True) if given.asks_expert else Given()


class Teachers:
    def __init__(self, given: Given, env_name: str) -> None:
        self._given, self._env_name = given, env_name
        self._dataset = open_dataset(given.dataset) if given.dataset else None
        self._expert = open_expert(given.expert) if given.expert else None

    @property
    def _needs_expert(self) -> bool:
        return bool(self._given.expert_steps or self._given.asks_expert)

    @property
    def saved_run(self) -> Path | None:
        return self._given.expert if isinstance(self._expert, SavedExpert) else None

    @property
    def files(self) -> list[Path]:
        """Those whose content decides what is learnt."""
        dataset = self._dataset or (open_shipped(self._env_name) if self._given.needs_steps else None)
        files = dataset.files if dataset else []
        if not self._needs_expert:
            return files
        return [*files, self._expert.file if self._expert else shipped_file(self._env_name)]

    @property
    def view_settings(self) -> dict[str, Any]:
        """The expert labels the learner's own network inputs, so both must see the env alike."""
        return self._expert.view_settings if isinstance(self._expert, SavedExpert) else {}

    def with_their_env(self, params: RunConfig) -> RunConfig:
        """The env that they come from, wherever the user has named none."""
        chosen, dataset = params.chosen(), self._dataset
        if isinstance(self._expert, SavedExpert):
            if "env_name" not in chosen and self._expert.has_own_env:
                raise BadInput("The expert was trained on an env_fn of your own. Give this run one too.")
            return warm_start.with_saved_env(params, self._expert.params)
        spec = dataset.env_spec if dataset else None
        if "env_name" not in chosen and (dataset or self._expert):
            if spec and _can_make(spec):
                params = params.changed(env_name=spec.id)
            elif self._expert or (dataset and not dataset.knows_its_spaces):
                source = self._given.expert or self._given.dataset
                raise BadInput(f"{source} does not say what its env is. Name that with --env_name.")
            else:
                params = params.changed(env_name=NO_ENV)
        if params.env_name == NO_ENV:
            if not dataset:
                raise BadInput(f"{NO_ENV} stands for having no env, so it needs a --dataset.")
            return params.changed(**{"eval_batch_size": 0} | chosen | _spaces_as_settings(dataset))
        if spec and spec.id == _id_of(params):
            return _as_recorded(params, spec)
        widths = {each.ob_dim for each in (dataset, self._expert) if each}
        if params.env_name == "Ant-v4" and ANT_WITH_CONTACTS in widths:  # as the course's files have it
            return params.changed(env_kwargs={"use_contact_forces": True} | params.env_kwargs)
        return params

    def has_masks(self) -> bool:
        """With no env to ask, the dataset's first episode says so."""
        return bool(self._dataset and self._dataset.has_masks())

    def observation_scale(self, spaces: Spaces) -> float | None:
        """As `probing.guess_observation_scale`, from the dataset's first episodes."""
        assert self._dataset
        plain = dataclasses.replace(spaces, view=spaces.view._replace(frame_history_len=1, masks=False))
        paths = itertools.islice(self._dataset.paths(plain), EPISODES_TO_SEE_BYTES)
        return scale_of_codes(plain, (path["observation"] for path in paths))

    def check_fit(self, params: RunConfig, spaces: Spaces) -> list[str]:
        """Refuse what does not suit the env or the machine. Returns notes."""
        notes = []
        if self._needs_expert and not self._expert:
            self._expert = open_expert(shipped_file(params.env_name))
            if params.env_kwargs or params.wrappers:
                notes.append(f"our expert was trained on the plain {params.env_name}, and this one differs.")
        if self._expert:
            self._expert.check_fits(spaces)
        if self._given.needs_steps and not self._dataset:
            self._dataset = open_shipped(params.env_name)
            if params.env_kwargs or params.wrappers:
                notes.append(f"our dataset is of the plain {params.env_name}, and this env differs.")
        if not (dataset := self._dataset):
            return notes
        dataset.check_fits(spaces)
        steps = min(dataset.steps, self._given.most_steps or dataset.steps)
        if (size := steps * dataset.bytes_per_step(spaces, 1 + self._given.needs_steps)) > usable_memory():
            raise BadInput(
                f"{steps:,} steps of {dataset.name} need {size / GB:.1f} GB of memory, and this run can have "
                f"{usable_memory() / GB:.1f}. --max_replay_buffer_size keeps only the last so many."
            )
        if steps < dataset.steps:
            notes.append(f"of the dataset's {dataset.steps:,} steps, only the last {steps:,} are kept.")
        if params.env_name == NO_ENV:
            return [*notes, WITHOUT_ENV]
        if (spec := dataset.env_spec) and spec.id != _id_of(params):
            notes.append(f"the dataset was recorded in {spec.id}, not {params.env_name}.")
        if spec and spec.additional_wrappers and not params.wrappers:
            names = ", ".join(wrapper.name for wrapper in spec.additional_wrappers)
            notes.append(f"the dataset was recorded through {names}, and this run has no --wrappers.")
        return notes

    def teach(self, agent: BaseAgent[Any], recipe: EnvRecipe) -> None:
        if self._dataset:
            agent.add_given(self._dataset.paths(agent.spaces), self._dataset.steps)
        if not (self._expert and self._needs_expert):
            return
        expert = self._expert.player(agent.spaces, recipe)
        if self._given.asks_expert:
            agent.take_expert(expert.seeded(None))
        if self._given.expert_steps:
            seeds = itertools.count(derive_seed(agent.agent_params.seed, Stream.DEMONSTRATION))
            with recipe.isolated(), recipe.make() as env:
                played = sample_trajectories(env, expert, self._given.expert_steps, env.ep_len, seeds=seeds)
            agent.add_given(*played)


def _spaces_as_settings(dataset: Dataset) -> dict[str, Any]:
    from minari.serialization import serialize_space

    spaces = dict(observation_space=dataset.observation_space, action_space=dataset.action_space)
    return dict(env_name=NO_ENV, env_kwargs={name: serialize_space(space) for name, space in spaces.items()})


def _id_of(params: RunConfig) -> str:
    return params.env_name.rpartition(":")[2]


def _can_make(spec: EnvSpec) -> bool:
    """Only an env that is known here already, so that a dataset can never have a module imported."""
    with contextlib.suppress(BadInput):
        return not spec.additional_wrappers and ":" not in spec.id and bool(find_spec(spec.id))
    return False


def _as_recorded(params: RunConfig, spec: EnvSpec) -> RunConfig:
    """The dataset's arguments and time limit, wherever those are neither the usual ones nor the user's."""
    usual = find_spec(params.env_name)
    own = {key: x for key, x in spec.kwargs.items() if key != "render_mode" and usual.kwargs.get(key) != x}
    limit = spec.max_episode_steps if spec.max_episode_steps != usual.max_episode_steps else None
    return params.changed(env_kwargs=own | params.env_kwargs, ep_len=params.chosen().get("ep_len", limit))
