"""Datasets on disk: Minari's, which we read and write, and the course's pickles, which we read."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from cs285.errors import BadInput
from cs285.infrastructure.environments.masks import MASK
from cs285.infrastructure.environments.naming import find_spec
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.replay_buffer.datasets import Dataset, Episode
from cs285.infrastructure.saving.pickles import reading_pickle

METADATA = "metadata.json"
OF_A_RUN = "dataset"  # the folder in which a run that explores leaves its steps
COURSE_TIME_LIMIT = 1000  # its pickles call that an ending too
SHIPPED_COLUMNS = ("ends", "observations", "actions", "rewards", "endings")
SHIPPED = Path(__file__).parents[2] / "explored"


def open_dataset(name: str) -> Dataset:
    path = Path(name).expanduser()
    is_pickle = path.is_file() and not (path.parent / METADATA).exists()
    dataset = _open_pickle(path) if is_pickle else _open_minari(name, _data_folder(name, path))
    if not dataset.steps:
        raise BadInput(f"{name} is empty: it holds no steps.")
    return dataset


def _data_folder(name: str, path: Path) -> Path:
    from minari.storage.datasets_root_dir import get_dataset_path

    places = (
        [path / "data", path / OF_A_RUN / "data", path, path.parent]
        if path.exists()
        else [get_dataset_path(name) / "data"]
    )
    for folder in places:
        if (folder / METADATA).is_file():
            return folder
    if (path / "checkpoints").is_dir():
        raise BadInput(f"{name} is a run, not a dataset. `cs285 collect` makes a dataset of it.")
    if path.exists():
        raise BadInput(f"{name} is no Minari dataset: it has no data/{METADATA}.")
    raise BadInput(
        f"There is no dataset at {name}, and none with that id in {get_dataset_path()}. "
        "`minari download ID` fetches a public one."
    )


def _open_minari(name: str, folder: Path) -> Dataset:
    from minari import MinariDataset
    from minari.dataset.minari_storage import MinariStorage

    try:
        # Minari would find them by making the env, with whatever code the file names.
        if missing := {"observation_space", "action_space"} - MinariStorage.read_raw_metadata(folder).keys():
            raise ValueError(f"its {METADATA} has no {min(missing)}")
        data = MinariDataset(folder)
    except Exception as error:
        raise BadInput(f"{name} is damaged, or Minari cannot read it: {error or repr(error)}") from error

    def episodes() -> Iterator[Episode]:
        for each in data:
            masks = (each.infos or {}).get(MASK)
            yield Episode(each.observations, each.actions, each.rewards, any(each.terminations[-1:]), masks)

    files = sorted(file for file in folder.rglob("*") if file.is_file())
    spaces = data.observation_space, data.action_space
    return Dataset(name, data.total_steps, episodes, *spaces, data.env_spec, files)


def _open_pickle(path: Path) -> Dataset:
    episodes = []
    with reading_pickle(path, "a list of episodes") as content:
        if not isinstance(content, list):
            raise ValueError(f"it holds a {type(content).__name__}")
        for each in content:
            keys = ("observation", "next_observation", "action", "reward", "terminal")
            ob_to, next_ob_to, ac_ta, re_t, terminal_t = (np.asarray(each[key], np.float32) for key in keys)
            episodes.append(
                Episode(
                    np.concatenate([ob_to, next_ob_to[-1:]]),
                    ac_ta,
                    re_t,
                    any(terminal_t[-1:]) and len(re_t) < COURSE_TIME_LIMIT,
                )
            )
        if not episodes:
            raise ValueError("it is empty")
        boxes = [gym.spaces.Box(-np.inf, np.inf, column.shape[1:]) for column in episodes[0][:2]]
    steps = sum(len(episode.rewards) for episode in episodes)
    return Dataset(
        str(path), steps, lambda: iter(episodes), boxes[0], boxes[1], None, [path], knows_its_spaces=False
    )


def open_shipped(env_name: str) -> Dataset:
    """Ours are plain arrays, since Minari's files of so many short episodes would be far larger."""
    files = {file.stem: file for file in sorted(SHIPPED.glob("*.npz"))}
    if not (file := files.get(env_name.rpartition(":")[2])):
        raise BadInput(
            f"We have no dataset of {env_name}, only of {', '.join(files)}. Name one with --dataset. "
            "`cs285 explore` and `cs285 collect` write them."
        )
    with np.load(file) as saved:
        ends, observations, actions, rewards, endings = (saved[name] for name in SHIPPED_COLUMNS)
    columns = (
        np.split(observations, (ends + 1 + np.arange(len(ends)))[:-1]),
        np.split(actions, ends[:-1]),
        np.split(rewards, ends[:-1]),
    )
    episodes = list(map(Episode, *columns, endings.tolist(), strict=True))
    with gym.make(find_spec(file.stem)) as env:
        spaces = env.observation_space, env.action_space
    return Dataset(f"our dataset of {file.stem}", len(rewards), lambda: iter(episodes), *spaces, None, [file])


def write_shipped(dataset: Dataset, env_name: str) -> None:
    observations, actions, rewards, endings, _ = zip(*dataset.episodes(), strict=True)
    columns = (
        np.cumsum(list(map(len, rewards))),
        *map(np.concatenate, (observations, actions, rewards)),
        endings,
    )
    named: dict[str, Any] = dict(zip(SHIPPED_COLUMNS, columns, strict=True))
    np.savez_compressed(SHIPPED / f"{env_name}.npz", **named)


def check_unused(out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise BadInput(f"{out} is not empty. Name a new folder.")


def write_dataset(
    out: Path, episodes: Iterable[Episode], spaces: Spaces, spec: EnvSpec | None, made_by: str
) -> Dataset:
    """It appears whole or not at all, in place of any that is there. Images are kept exactly, not as JPEG."""
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    def as_minari(episode: Episode) -> EpisodeBuffer:
        last_t: Any = np.arange(len(episode.rewards)) == len(episode.rewards) - 1
        rewards: Any = np.asarray(episode.rewards, np.float64)
        return EpisodeBuffer(
            observations=episode.observations,
            actions=episode.actions,
            rewards=rewards,
            terminations=last_t & episode.is_terminal,
            truncations=last_t & (not episode.is_terminal),
            infos=None if episode.masks is None else {MASK: episode.masks},
        )

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
        data = Path(scratch) / "data"
        storage = MinariStorage.new(data, spaces.observation, spaces.action, spec, jpeg_encoding=False)
        about = dict(dataset_id=_minari_id(out), minari_version=minari.__version__, algorithm_name=made_by)
        storage.update_metadata(about)
        storage.update_episodes(map(as_minari, episodes))
        if not storage.total_steps:
            raise BadInput("There are no steps to write.")
        out.mkdir(exist_ok=True)
        if (out / "data").exists():
            (out / "data").rename(Path(scratch) / "earlier")
        data.rename(out / "data")
    return open_dataset(str(out))


def _minari_id(out: Path) -> str:
    """Within Minari's own folder, that is the path from there."""
    from minari.storage.datasets_root_dir import get_dataset_path

    root, out = get_dataset_path().resolve(), out.resolve()
    name = re.sub(r"[^\w/-]", "_", out.relative_to(root).as_posix() if out.is_relative_to(root) else out.name)
    return name if re.search(r"-v\d+$", name) else f"{name}-v0"
