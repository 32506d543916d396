"""The work that `make bench` gives each library. Both virtual environments import this."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Work:
    algorithm: str
    env_name: str
    steps: int
    warm_up: int  # steps left out of the steady rate, which hold the compiling
    target_ratio: float  # over the faster of Stable-Baselines3 and SBX
    ours: str  # our flags
    theirs: dict[str, Any]  # the same settings, as Stable-Baselines3 and SBX name them
    num_envs: int = 1
    compiled: tuple[str, float] | None = None  # the compiled trainer that can do it, and the goal over that

    def beside(self, peer: str, target_ratio: float) -> Work:
        return dataclasses.replace(self, compiled=(peer, target_ratio))

    @property
    def atari(self) -> bool:
        return "NoFrameskip" in self.env_name


def ppo(env_name: str, num_envs: int, rollouts: int, target_ratio: float, size: int = 64) -> Work:
    n_steps = 2048 // num_envs
    ours = f"--preset default --n_steps {n_steps} -s {size} --scalar_log_freq 4096"
    theirs = dict(n_steps=n_steps, batch_size=64, n_epochs=10, policy_kwargs=dict(net_arch=[size, size]))
    return Work("ppo", env_name, rollouts * 2048, 4096, target_ratio, ours, theirs, num_envs)


def dqn_lander(burst: int, steps: int, target_ratio: float, size: int = 64) -> Work:
    # Epsilon falls at once, so that every library pays for a forward pass at nearly every step.
    ours = (
        f"--preset course --update_burst {burst} -s {size} --epsilon_steps 1 "
        "--scalar_log_freq 2048 --eval_freq 10000"
    )
    theirs = dict(
        learning_rate=1e-3,
        gamma=1.0,
        buffer_size=50_000,
        learning_starts=1000,
        train_freq=burst,
        gradient_steps=burst,
        target_update_interval=3000,
        exploration_initial_eps=0.02,
        exploration_final_eps=0.02,
        policy_kwargs=dict(net_arch=[size, size]),
    )
    return Work("dqn", "LunarLander-v3", steps, 2048, target_ratio, ours, theirs)


def sac(env_name: str, size: int, batch_size: int, steps: int, target_ratio: float) -> Work:
    ours = (
        f"--preset course -s {size} -tb {batch_size} --update_burst 32 --learning_starts 256 "
        f"--scalar_log_freq {steps // 8} --eval_freq 10000"
    )
    theirs = dict(
        learning_rate=3e-4,
        batch_size=batch_size,
        learning_starts=256,
        train_freq=32,
        gradient_steps=32,
        policy_kwargs=dict(net_arch=[size, size]),
    )
    return Work("sac", env_name, steps, 512, target_ratio, ours, theirs)


# A last evaluation of whole Atari games would outlast these short runs, so they have none.
def dqn_pong(burst: int) -> Work:
    ours = (
        f"--preset course --update_burst {burst} --learning_starts 200 --epsilon_steps 1 "
        "--replay_buffer_size 10000 --scalar_log_freq 320 -eb 0"
    )
    theirs = dict(
        buffer_size=10_000,
        learning_starts=200,
        train_freq=4 * burst,
        gradient_steps=burst,
        target_update_interval=40_000,
        exploration_initial_eps=0.01,
        exploration_final_eps=0.01,
    )
    return Work("dqn", "PongNoFrameskip-v4", 4480, 320, 3, ours, theirs)


PPO_PONG = Work(
    "ppo",
    "PongNoFrameskip-v4",
    steps=17_408,
    warm_up=2048,
    target_ratio=3,
    ours="--preset atari_discrete --scalar_log_freq 4096 -eb 0",
    theirs=dict(learning_rate=2.5e-4, n_steps=128, batch_size=256, n_epochs=4, clip_range=0.1, ent_coef=0.01),
    num_envs=8,
)

# At this rate, evaluating every 20,000 steps would take as long as training.
PPO_BATCHED = Work(
    "ppo",
    "CartPole-v1",
    steps=80 * 8192,
    warm_up=32_768,
    target_ratio=2,
    ours="--preset default --batched --n_steps 128 -b 1024 --n_epochs 4 --scalar_log_freq 32768 -eb 0",
    theirs=dict(n_steps=128, batch_size=1024, n_epochs=4, policy_kwargs=dict(net_arch=[64, 64])),
    num_envs=64,
)

WORKLOADS = {
    "ppo-cartpole-1": ppo("CartPole-v1", 1, 20, 12),
    "ppo-cartpole-8": ppo("CartPole-v1", 8, 80, 8).beside("rejax", 1.1),
    "ppo-cartpole-64": PPO_BATCHED.beside("rejax", 1.5),
    "ppo-lander": ppo("LunarLander-v3", 8, 30, 5),
    "ppo-cheetah": ppo("HalfCheetah-v4", 8, 30, 5).beside("RLtools", 1.8),
    "ppo-hopper": ppo("Hopper-v4", 8, 20, 3.5),
    "dqn-lander-64": dqn_lander(64, 18 * 2048, 4),
    "dqn-lander-1": dqn_lander(1, 8 * 2048, 2.5),
    "dqn-pong-8": dqn_pong(8),
    "dqn-pong-1": dqn_pong(1),
    "ppo-pong": PPO_PONG,
    "ppo-wide": ppo("LunarLander-v3", 8, 10, 2, size=512),
    "dqn-wide": dqn_lander(64, 8 * 2048, 2, size=512),
    "sac-pendulum": sac("Pendulum-v1", 64, 100, 16_384, 2).beside("RLtools", 1.2),
    "sac-cheetah": sac("HalfCheetah-v4", 256, 256, 4096, 1.5),
}
