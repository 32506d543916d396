"""The policy gradient: make actions more likely in proportion to the return that followed them."""

from collections.abc import Sequence

import numpy as np

from cs285.agents.episodic_agent import EpisodicAgent
from cs285.configs import PGConfig
from cs285.infrastructure.engine import Logs
from cs285.infrastructure.replay_buffer.episodes import RecentSteps
from cs285.infrastructure.tf_utils import NetworkBuilder, network_builder
from cs285.objectives.returns import (
    baseline_values,
    discounted_return,
    generalized_advantages,
    reward_to_go,
    td_errors,
)
from cs285.policies.MLP_policy import MLPPolicyPG


class PGAgent(EpisodicAgent[PGConfig]):
    actor: MLPPolicyPG

    def build(self, network: NetworkBuilder | None) -> None:
        super().build(network)
        params = self.agent_params
        network = network or network_builder(params, self.spaces)
        self.actor = MLPPolicyPG.for_spaces(
            self.spaces, network, params.learning_rate, nn_baseline=params.nn_baseline
        )
        self.critic = self.actor.baseline

    def sample(self, batch_size: int, concat_rew: bool = False) -> RecentSteps:
        """Whole episodes, because a return needs all of an episode's rewards."""
        return super().sample(batch_size, concat_rew)

    def train(
        self,
        obs: np.ndarray,
        acs: np.ndarray,
        rews_list: Sequence[np.ndarray],
        next_obs: np.ndarray,
        terminals: np.ndarray,
    ) -> Logs:
        # 1. Estimate each action's value from the rewards of its episode.
        q_values = self.calculate_q_vals(rews_list)
        # 2. Turn values into advantages: the same expected gradient, with less noise.
        if self.agent_params.gae_lambda is None:
            adv_n = self.estimate_advantage(obs, q_values)
        else:
            adv_n = self.estimate_gae(obs, q_values, rews_list, next_obs, terminals)
        # 3. Step the policy, and the baseline.
        return {"Training_Loss": self.actor.update(obs, acs, adv_n, qvals=q_values)}

    def calculate_q_vals(self, rews_list: Sequence[np.ndarray]) -> np.ndarray:
        """Monte Carlo estimates of Q, for the steps of all episodes in a row. [N]."""
        estimate = reward_to_go if self.agent_params.reward_to_go else discounted_return
        return np.concatenate([estimate(np.asarray(re_t), self.agent_params.discount) for re_t in rews_list])

    def estimate_advantage(self, obs: np.ndarray, q_values: np.ndarray) -> np.ndarray:
        """`adv_n` is Q, less the baseline if there is one. [N]."""
        q_n = np.asarray(q_values, np.float64)
        # task: baseline
        adv_n = q_n
        if self.agent_params.nn_baseline:
            adv_n = q_n - self.baseline(obs, q_n)
        # end task
        return self._standardized(adv_n)

    def baseline(self, obs: np.ndarray, q_n: np.ndarray) -> np.ndarray:
        """b(s), on the scale of this batch's returns. [N]."""
        return baseline_values(self.actor.run_baseline_prediction(obs), q_n)

    def estimate_gae(
        self,
        obs: np.ndarray,
        q_n: np.ndarray,
        rews_list: Sequence[np.ndarray],
        next_obs: np.ndarray,
        terminals: np.ndarray,
    ) -> np.ndarray:
        discount, gae_lambda = self.agent_params.discount, self.agent_params.gae_lambda or 0.0
        v_n, next_v_n = self.baseline(obs, q_n), self.baseline(next_obs, q_n)
        delta_n = td_errors(np.concatenate(rews_list), v_n, next_v_n, np.asarray(terminals), discount)
        last_n = np.concatenate([np.arange(len(re_t)) == len(re_t) - 1 for re_t in rews_list])
        return self._standardized(generalized_advantages(delta_n, last_n, discount, gae_lambda))
