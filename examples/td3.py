"""TD3 (Fujimoto et al., 2018), as an algorithm of your own in one file. See docs/python.md.

python examples/td3.py --env_name Pendulum-v1     # or: --help, --resume RUN, eval RUN, export RUN, sweep
"""

from cs285.agents.base_agent import algorithm
from cs285.agents.off_policy_agent import OffPolicyAgent
from cs285.cli import main
from cs285.configs import OffPolicyConfig, settings
from cs285.errors import BadInput
from cs285.infrastructure.engine import for_each, tf
from cs285.infrastructure.tf_utils import adam, minimize, network_builder
from cs285.objectives.returns import td_targets
from cs285.policies.base_policy import BasePolicy


@settings
class TD3Config(OffPolicyConfig):
    """Train with twin delayed deep deterministic policy gradients."""

    env_name: str = "Pendulum-v1"
    num_timesteps: int = 16_000
    num_envs: int = 4
    learning_rate: float = 2e-3
    discount: float = 0.98
    activation: str = "relu"
    batch_size: int = 128
    action_noise: float = 0.3
    """The spread of the exploration noise, where the action bounds are -1 and 1."""
    target_noise: float = 0.2
    """The spread of the noise that smooths the targets' actions."""
    policy_delay: int = 2
    """Critic updates for each update of the actor and the targets."""
    target_rate: float = 0.02
    """How far the targets move towards the online networks each time."""


class TD3Policy(BasePolicy):
    def __init__(self, spaces, build, noise):
        super().__init__(spaces)
        self.low, self.high = (
            tf.cast(x.ravel(), tf.float32) for x in (spaces.action.low, spaces.action.high)
        )
        self.network, self.target = (build(spaces.input_shape, len(self.low)) for _ in range(2))
        self.noise = noise

    def bounded(self, outputs, noise=0.0):
        return self.low + (self.high - self.low) * (tf.clip_by_value(tf.tanh(outputs) + noise, -1, 1) + 1) / 2

    def actions(self, ob_no, seed):
        outputs = self.network(ob_no)
        noise = 0.0 if seed is None else self.noise * tf.random.stateless_normal(tf.shape(outputs), seed)
        return self.bounded(outputs, noise)


@algorithm("td3", TD3Config)
class TD3Agent(OffPolicyAgent):
    def build(self, network):
        super().build(network)
        params, spaces = self.agent_params, self.spaces
        if not (spaces.continuous and spaces.action.is_bounded()) or spaces.pixels:
            raise BadInput(f"TD3 needs vector observations and bounded Box actions, not {spaces.action}.")
        build = network or network_builder(params, spaces)
        self.actor = TD3Policy(spaces, build, params.action_noise)
        inputs = (spaces.input_shape[0] + len(self.actor.low),)
        self.critics, self.targets = ([build(inputs, 1) for _ in range(2)] for _ in range(2))
        self.actor_optimizer = adam(self.actor.network.trainable_variables, params.learning_rate)
        self.critic_optimizer = adam(self.critic_variables(), params.learning_rate)
        self.move_targets(1.0)

    def train(self, batch):
        return for_each(batch.minibatches(self.agent_params.batch_size), self.step)

    def step(self, batch):
        params, actor = self.agent_params, self.actor
        # 1. The target takes the lower of two estimates, at a slightly noisy next action.
        noise = tf.clip_by_value(params.target_noise * self.random.normal(batch.ac_na.shape), -0.5, 0.5)
        next_ac_na = actor.bounded(actor.target(batch.next_ob_no), noise)
        next_q_n = tf.minimum(*[q_values(target, batch.next_ob_no, next_ac_na) for target in self.targets])
        target_n = td_targets(batch.re_n, next_q_n, batch.terminal_n, batch.discount_n)
        # 2. Both critics step towards it.
        with tf.GradientTape() as tape:
            q_kn = tf.stack([q_values(critic, batch.ob_no, batch.ac_na) for critic in self.critics])
            loss = tf.reduce_mean(tf.square(q_kn - target_n))
        minimize(self.critic_optimizer, loss, self.critic_variables(), tape=tape)
        # 3. Less often, the actor climbs the first critic, and the targets follow.
        if self.critic_optimizer.iterations % params.policy_delay == 0:
            with tf.GradientTape() as tape:
                q_n = q_values(self.critics[0], batch.ob_no, actor.actions(batch.ob_no, None))
                actor_loss = -tf.reduce_mean(q_n)
            minimize(self.actor_optimizer, actor_loss, actor.network.trainable_variables, tape=tape)
            self.move_targets(params.target_rate)
        return {"Critic_Loss": loss, "Mean_Q": tf.reduce_mean(q_kn)}

    def critic_variables(self):
        return [variable for critic in self.critics for variable in critic.trainable_variables]

    def move_targets(self, rate):
        pairs = zip([self.actor.target, *self.targets], [self.actor.network, *self.critics], strict=True)
        for target, online in pairs:
            for old, new in zip(target.weights, online.weights, strict=True):
                old.assign(old + rate * (new - old))


def q_values(critic, ob_no, ac_na):
    return critic(tf.concat([ob_no, ac_na], axis=1))[:, 0]


if __name__ == "__main__":
    main("td3")
