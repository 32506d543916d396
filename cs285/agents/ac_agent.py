"""Actor-critic: the policy gradient, with advantages from a learnt value function."""

import numpy as np

from cs285.agents.episodic_agent import EpisodicAgent
from cs285.configs import ACConfig
from cs285.critics.bootstrapped_continuous_critic import BootstrappedContinuousCritic
from cs285.infrastructure.engine import Logs
from cs285.infrastructure.tf_utils import NetworkBuilder, network_builder
from cs285.objectives.returns import td_errors
from cs285.policies.MLP_policy import MLPPolicyAC


class ACAgent(EpisodicAgent[ACConfig]):
    actor: MLPPolicyAC
    critic: BootstrappedContinuousCritic

    def build(self, network: NetworkBuilder | None) -> None:
        super().build(network)
        params = self.agent_params
        network = network or network_builder(params, self.spaces)
        self.actor = MLPPolicyAC.for_spaces(self.spaces, network, params.learning_rate)
        self.critic = BootstrappedContinuousCritic(params, spaces=self.spaces, network=network)

    def train(
        self,
        ob_no: np.ndarray,
        ac_na: np.ndarray,
        re_n: np.ndarray,
        next_ob_no: np.ndarray,
        terminal_n: np.ndarray,
    ) -> Logs:
        # 1. Fit the critic to the policy that collected this batch.
        for _ in range(self.agent_params.num_critic_updates_per_agent_update):
            critic_loss = self.critic.update(ob_no, next_ob_no, re_n, terminal_n)
        # 2. Ask it how much better than expected each action turned out.
        adv_n = self.estimate_advantage(ob_no, next_ob_no, re_n, terminal_n)
        # 3. Make the better actions more likely.
        for _ in range(self.agent_params.num_actor_updates_per_agent_update):
            actor_loss = self.actor.update(ob_no, ac_na, adv_n)
        return {"Critic_Loss": critic_loss, "Actor_Loss": actor_loss}

    def estimate_advantage(
        self, ob_no: np.ndarray, next_ob_no: np.ndarray, re_n: np.ndarray, terminal_n: np.ndarray
    ) -> np.ndarray:
        v_n, next_v_n = self.critic.forward(ob_no), self.critic.forward(next_ob_no)
        adv_n = td_errors(np.asarray(re_n), v_n, next_v_n, np.asarray(terminal_n), self.agent_params.discount)
        return self._standardized(adv_n)
