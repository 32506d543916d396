"""Course and tutorial settings that we have seen fail, and what works instead. See docs/results.md."""

from cs285.configs.base import NOT_LEARNING, RunConfig
from cs285.configs.families import task_of

USE_TUNED = "Leave out --preset for settings that work."
COLLAPSES = (
    "the course's DQN often learns {task} and then collapses. Score it with `cs285 eval --best`. " + USE_TUNED
)

# (algorithm, preset, task) -> what to say
ADVICE = {
    ("pg", None, "Pendulum"): "the course's settings learn nothing on {task}. Use `cs285 ppo`.",
    ("ac", None, "Pendulum"): "the course's settings learn nothing on {task}. Use `cs285 ppo`.",
    ("dqn", "course", "CartPole"): COLLAPSES,
    ("dqn", "course", "LunarLander"): COLLAPSES,
    (
        "ppo",
        "continuous_control",
        "Pendulum",
    ): "this preset learns nothing on {task}. Add --sde_sample_freq 4.",
    ("ppo", "lunarlander", "LunarLander"): f"this preset does not learn to land. {USE_TUNED}",
    ("ppo", "pendulum_gae", "Pendulum"): f"this preset ends far from a good swing. {USE_TUNED}",
    ("ppo", "pendulum_replay", "Pendulum"): f"this preset ends short of a good swing. {USE_TUNED}",
}


def advice(asked: RunConfig) -> list[str]:
    """Only for the settings as they stand: with changes of the user's own, we do not know."""
    task = task_of(asked.env_name)
    text = ADVICE.get((asked.algorithm, getattr(asked, "preset", None), task))
    changes = asked.chosen().keys() - NOT_LEARNING - {"env_name", "preset", "double_q", "reward_to_go"}
    return [text.format(task=task)] if text and not changes else []
