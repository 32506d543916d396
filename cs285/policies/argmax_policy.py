"""The policy of Q-learning: take the action with the highest Q-value."""

from cs285.critics.dqn_critic import DQNCritic
from cs285.infrastructure.collecting.snapshots import EpsilonGreedy
from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.copying import NetworkCopier
from cs285.objectives.shapes import Tensor
from cs285.policies.base_policy import BasePolicy


class ArgMaxPolicy(BasePolicy):
    def __init__(self, critic: DQNCritic) -> None:
        super().__init__(critic.spaces)
        self.network = critic.q_network
        self._num_actions = critic.num_actions
        self._freeze = NetworkCopier(self.network)

    def actions(self, ob_no: Tensor, deterministic: bool) -> Tensor:
        return tf.argmax(self.network(ob_no)[:, : self._num_actions], axis=1)

    def snapshot(self, epsilon: float = 0.0) -> EpsilonGreedy:
        network = self._freeze(brief=epsilon > 0)  # an explorer is replaced after each burst
        return EpsilonGreedy(network, self._num_actions, epsilon, deterministic=not epsilon)
