"""hw3: actor-critic and Q-learning."""

import numpy as np
import pytest

from homework.checks import (
    call,
    call_with_arrays,
    cannot_compile,
    expect,
    expect_compiles,
    expect_to_match,
    gradient,
    hint,
    matches,
)

pytestmark = pytest.mark.hw3

REWARDS, TERMINALS = [1.0, 2.0, 3.0], [0.0, 1.0, 0.0]
VALUES, NEXT_VALUES, TARGETS = [4.0, 5.0, 6.0], [10.0, 20.0, 30.0], [6.0, 2.0, 18.0]  # with discount 0.5

NO_MASK = "The terminal mask is missing: after an episode's end there is no next value."
INVERTED_MASK = "The terminal mask is inverted: terminal is 1 where the episode ends."
NO_DISCOUNT = "You do not discount the next value."
MASKED_REWARD = "You mask the reward too. A terminal step still earns its reward."


def looked_up(next_values, targets):
    """A stand-in for td_targets that knows the answer to one question."""

    def td_targets(re_n, next_v_n, terminal_n, discount):
        if not hasattr(next_v_n, "graph"):  # while it is being compiled, there are no numbers to read
            question = (re_n, next_v_n, terminal_n, np.mean(discount))
            if not all(map(matches, question, (REWARDS, next_values, TERMINALS, 0.5))):
                hint(f"Give td_targets the rewards, the next values {next_values}, terminals and discount.")
        return 0 * next_v_n + np.float32(targets)

    return td_targets


def one_layer(shape, outputs):
    import keras

    return keras.Sequential([keras.Input(shape), keras.layers.Dense(outputs, None, False, "zeros")])


@pytest.mark.critic_targets
def test_td_targets_by_hand():
    from cs285.objectives.returns import td_targets

    expect("the targets", call_with_arrays(td_targets, REWARDS, NEXT_VALUES, TERMINALS, 0.5), TARGETS, {
        NO_MASK: [6, 12, 18],
        INVERTED_MASK: [1, 12, 3],
        NO_DISCOUNT: [11, 2, 33],
        MASKED_REWARD: [6, 0, 18],
        "You discount the reward too.": [5.5, 1, 16.5],
        "The reward is missing.": [5, 0, 15],
    })  # fmt: skip


@pytest.mark.critic_targets
def test_td_targets_take_tensors_and_a_discount_per_row():
    from cs285.objectives.returns import td_targets

    rows = REWARDS, NEXT_VALUES, TERMINALS, [0.1, 0.2, 0.0]
    expect("a discount for each row", call(td_targets, *rows), [2, 2, 3])
    expect_compiles(td_targets, *rows)


def fit_one_weight(supply_td_targets):
    """V(s) = w s from w = 0, on one step from s = 1 to s = 2. Each step takes w halfway to its target."""
    import keras

    from cs285.configs import ACConfig
    from cs285.critics import bootstrapped_continuous_critic as module
    from cs285.infrastructure.environments.spaces import Spaces

    supply_td_targets(module, lambda re_n, next_v_n, terminal_n, discount: 1 + next_v_n / 4)
    params = ACConfig(discount=0.25, num_target_updates=2, num_grad_steps_per_target_update=3, batch_size=1)
    critic = module.BootstrappedContinuousCritic(
        params, spaces=Spaces.from_sizes(1, 2, True), network=one_layer
    )
    critic.optimizer = keras.optimizers.SGD(0.25)
    critic.optimizer.build(critic.network.weights)
    return critic


@pytest.mark.critic_schedule
def test_critic_schedule(supply_td_targets):
    critic = fit_one_weight(supply_td_targets)
    loss = call(critic._update, [[1]], [[2]], [1], [0])
    expect("the number of gradient steps", int(critic.optimizer.iterations), 6, {
        "You take one step per target update, not num_grad_steps_per_target_update.": 2,
        "You make one round, not num_target_updates.": 3,
        "You add the two counts. There is a full set of steps in each round.": 5,
    })  # fmt: skip
    expect("the weight after 2 rounds of 3 steps", critic.forward([1]), [1.36719], {
        "You never renew the targets.": [0.98438],
        "You renew the targets at every step. Hold them still through each round.": [1.64404],
        "The two counts are swapped.": [1.51172],
        "Your targets come from the current observations, not the next ones.": [1.17578],
    })  # fmt: skip
    expect("the last step's loss", loss, 0.019775, {"Return the last gradient step's loss.": 0})

    compiled = fit_one_weight(supply_td_targets)
    try:
        compiled.update([[1]], [[2]], [1], [0])
    except Exception as error:
        cannot_compile(error)
    expect("the weight, compiled", compiled.forward([1]), [1.36719])


@pytest.mark.ac_advantage
def test_advantage_by_hand(supply_td_targets):
    from cs285.objectives import returns

    supply_td_targets(returns, looked_up(NEXT_VALUES, TARGETS))
    adv_n = call_with_arrays(returns.td_errors, REWARDS, VALUES, NEXT_VALUES, TERMINALS, 0.5)
    expect("the advantages", adv_n, [2, -3, 12], {
        "That is the estimate of Q. Subtract V(s).": TARGETS,
        "V(s) and V(s') are swapped.": [-7, -18, -24],
        "You subtract V(s'), not V(s).": [-4, -18, -12],
        "You mask V(s) too. Only the next value is masked.": [2, 2, 12],
        NO_MASK: [2, 7, 12],
        INVERTED_MASK: [-3, 7, -3],
        NO_DISCOUNT: [7, -3, 27],
    })  # fmt: skip


def choose(epsilon, rows=20_000, seed=0):
    from cs285.objectives.exploration import epsilon_greedy

    q_na = np.tile(np.float32([-3, -4, -1, -2]), (rows, 1))
    ac_n = epsilon_greedy(q_na, epsilon, np.random.default_rng(seed))
    if np.shape(ac_n) != (rows,):
        hint(f"Return one action for each row: the shape ({rows},), not {np.shape(ac_n)}.")
    if np.asarray(ac_n).dtype.kind not in "iu" or not set(np.unique(ac_n)) <= {0, 1, 2, 3}:
        hint("Return integer actions from 0 to A - 1, not Q-values.")
    return np.asarray(ac_n)


def shares(ac_n):
    return np.bincount(ac_n, minlength=4) / len(ac_n)


@pytest.mark.epsilon_greedy
def test_greedy_and_random_extremes():
    from cs285.objectives.exploration import epsilon_greedy

    expect("the actions' shares at epsilon 0", shares(choose(0.0)), [0, 0, 1, 0], {
        "You take the worst action: argmin for argmax.": [0, 1, 0, 0],
        "The comparison is reversed: epsilon is the chance of a random action.": [0.25] * 4,
    }, tolerance=0.02)  # fmt: skip
    expect("each row's best action", epsilon_greedy(np.eye(3)[[2, 0]], 0.0, np.random.default_rng(0)), [2, 0])
    if len(set(choose(1.0))) == 1:
        hint("All rows get the same random action. Draw one for each.")
    expect("the actions' shares at epsilon 1", shares(choose(1.0)), [0.25] * 4, {
        "Off by one: the last action is never explored.": [1 / 3, 1 / 3, 1 / 3, 0],
        "A random action may be the best one too.": [1 / 3, 1 / 3, 0, 1 / 3],
    }, tolerance=0.02)  # fmt: skip


@pytest.mark.epsilon_greedy
def test_each_row_explores_with_chance_epsilon():
    if not np.array_equal(choose(0.4), choose(0.4)):
        hint("Draw from the `rng` that you are given, so that a seed repeats a run.")
    mixed = shares(choose(0.4))
    if mixed[2] == 1 or matches(mixed, [0.25] * 4, 0.02):
        hint("One coin decides for the whole batch. Each row is another env, and needs its own.")
    expect("the actions' shares at epsilon 0.4", mixed, [0.1, 0.1, 0.7, 0.1], tolerance=0.02)
    alone = np.concatenate([choose(0.4, rows=1, seed=seed) for seed in range(1000)])
    expect("those shares, one row at a time", shares(alone), [0.1, 0.1, 0.7, 0.1], tolerance=0.05)


NEXT_TARGET_Q = [[10.0, 2.0], [4.0, 20.0], [-6.0, 30.0]]
NEXT_ONLINE_Q = [[0.0, 8.0], [7.0, 1.0], [12.0, 14.0]]
DISCOUNTS = [0.5] * 3
NO_STOP = "A gradient flows into the target. Wrap it in tf.stop_gradient."


@pytest.mark.dqn_target
def test_dqn_targets(supply_td_targets):
    from cs285.objectives import value_losses

    supply_td_targets(value_losses, looked_up(NEXT_VALUES, TARGETS))
    batch = REWARDS, NEXT_TARGET_Q, TERMINALS, DISCOUNTS
    expect("the targets", call(value_losses.dqn_targets, *batch), TARGETS, {
        "You take the min over actions, not the max.": [2, 2, 0],
        "You take the mean over actions, not the max.": [4, 2, 9],
        "You take the max over the whole batch. Take it over each row's actions: axis=1.": [16, 2, 18],
        "You use the best action's index, not its value.": [1, 2, 3.5],
        NO_MASK: [6, 12, 18],
        INVERTED_MASK: [1, 12, 3],
        NO_DISCOUNT: [11, 2, 33],
        MASKED_REWARD: [6, 0, 18],
    })  # fmt: skip
    expect_compiles(value_losses.dqn_targets, *batch)
    if gradient(value_losses.dqn_targets, *batch, of=1).any():
        hint(NO_STOP)


@pytest.mark.double_q
def test_double_q_targets(supply_td_targets):
    from cs285.objectives import value_losses

    supply_td_targets(value_losses, looked_up([2.0, 4.0, 30.0], [2.0, 2.0, 18.0]))
    batch = REWARDS, NEXT_ONLINE_Q, NEXT_TARGET_Q, TERMINALS, DISCOUNTS
    expect("the targets", call(value_losses.double_q_targets, *batch), [2, 2, 18], {
        "The networks are swapped: the online one picks the action, and the target one values it.": [1, 2, 10],
        "That is plain DQN: the target network both picks and values.": TARGETS,
        "The online network both picks and values. The target network should value.": [5, 2, 10],
        "You pick the worst action: argmin for argmax.": [6, 2, 0],
        NO_MASK: [2, 4, 18],
        NO_DISCOUNT: [3, 2, 33],
    })  # fmt: skip
    expect_compiles(value_losses.double_q_targets, *batch)
    if gradient(value_losses.double_q_targets, *batch, of=2).any():
        hint(NO_STOP)


ERRORS = [-3, -0.5, 0, 0.5, 3]


@pytest.mark.huber_loss
def test_huber_loss_by_hand():
    from cs285.objectives.value_losses import huber_loss

    expect(f"the errors {ERRORS}", call(huber_loss, ERRORS), [2.5, 0.125, 0, 0.125, 2.5], {
        "Large errors are still squared.": [4.5, 0.125, 0, 0.125, 4.5],
        "Compare the error's absolute value with delta.": [4.5, 0.125, 0, 0.125, 2.5],
        "The linear part needs the absolute value.": [-3.5, 0.125, 0, 0.125, 2.5],
        "The two pieces do not meet: the linear part lacks its offset.": [3, 0.125, 0, 0.125, 3],
        "The factor 1/2 is missing from the square.": [2.5, 0.25, 0, 0.25, 2.5],
        "The two pieces are swapped.": [4.5, 0, -0.5, 0, 4.5],
        "Return one loss for each error. The caller takes the mean.": 1.05,
    })  # fmt: skip
    expect("the errors [1.5, -4] with delta 2", call(lambda x: huber_loss(x, 2.0), [1.5, -4]), [1.125, 6], {
        "delta is ignored.": [1, 3.5],
        "The linear part's slope is delta.": [1.125, 3],
    })  # fmt: skip


@pytest.mark.huber_loss
def test_huber_loss_trains():
    from cs285.objectives.value_losses import huber_loss

    expect_compiles(huber_loss, ERRORS)
    expect("the gradient", gradient(huber_loss, ERRORS), [-1, -0.5, 0, 0.5, 1])


@pytest.mark.target_network
def test_the_target_network_is_a_copy():
    import keras

    from cs285.configs import DQNConfig
    from cs285.critics.dqn_critic import DQNCritic
    from cs285.infrastructure.environments.spaces import Spaces

    def network(shape, outputs):
        model = keras.Sequential([keras.Input(shape), keras.layers.Dense(1), keras.layers.Dense(outputs)])
        model.layers[0].trainable = False  # as a fixed input scaling is
        return model

    def fill(model, number):
        for variable in model.weights:
            variable.assign(np.full(variable.shape, number))

    def numbers(model):
        return [float(np.mean(variable)) for variable in model.weights]

    critic = DQNCritic(DQNConfig(preset="course"), spaces=Spaces.from_sizes(1, 2, True), network=network)
    online, target = critic.q_network, critic.target_network
    if {id(variable) for variable in online.weights} & {id(variable) for variable in target.weights}:
        hint("Both names now mean one network, so the targets move with every update. Copy the values.")
    fill(online, 1)
    fill(target, 2)
    critic.update_target_network()
    if critic.target_network is not target:
        hint("Assign to the existing target network's variables: compiled code holds on to those.")
    expect("the online weights", numbers(online), [1] * 4, {"You copy the wrong way round.": [2] * 4})
    expect("the target weights", numbers(target), [1] * 4, {
        "Nothing was copied. `=` only renames a variable; `assign` changes it.": [2] * 4,
        "Copy all the weights, not only the trainable ones.": [2, 2, 1, 1],
    })  # fmt: skip


# Unscored: the tasks together, on tiny environments.
COLLECTION = ("episode_collection", "pg_loss")
CRITIC = (*COLLECTION, "critic_targets", "critic_schedule", "ac_advantage")
DQN = ("critic_targets", "epsilon_greedy", "dqn_target", "huber_loss", "target_network")
DQN_SETTINGS = dict(
    preset="course", num_timesteps=3000, learning_starts=100, target_update_freq=50, final_lr_factor=0.01
)


@pytest.mark.needs(*CRITIC)
def test_the_critic_learns_the_value_of_a_last_step(learn):
    agent = learn("ac", "Counter", env_kwargs={"length": 1}, n_iter=3, batch_size=50, discount=0.5)
    expect("one step that pays 1", agent.critic.forward([0]), [1], {NO_MASK: [2]}, tolerance=0.05)


@pytest.mark.needs(*CRITIC)
def test_the_critic_carries_reward_back(learn):
    agent = learn("ac", "Counter", n_iter=8, batch_size=60, discount=0.5)
    expect("three steps that pay 1", agent.critic.forward([[0], [1], [2]]), [1.75, 1.5, 1], tolerance=0.05)


@pytest.mark.needs(*CRITIC)
def test_the_actor_follows_the_critic(learn):
    agent = learn("ac", "Match", n_iter=30, batch_size=100, num_target_updates=2, learning_rate=0.02)
    expect_to_match(agent, "the advantage's sign")


@pytest.mark.needs(*DQN)
def test_q_learns_each_actions_reward(learn):
    agent = learn("dqn", "Match", epsilon_final=0.5, **DQN_SETTINGS)
    expect("Q in the Match game", agent.critic.qa_values([[-1], [1]]), [[1, 0], [0, 1]], tolerance=0.05)


@pytest.mark.needs(*DQN)
def test_q_carries_reward_back(learn):
    agent = learn("dqn", "Counter", discount=0.5, **DQN_SETTINGS)
    expect("three steps that pay 1", agent.critic.forward([[0], [1], [2]]), [1.75, 1.5, 1], {
        "No reward is carried back. Does the target network ever change?": [1, 1, 1],
    }, tolerance=0.05)  # fmt: skip


@pytest.mark.needs(*DQN, "double_q")
def test_double_q_finds_the_same_values(learn):
    agent = learn("dqn", "Counter", discount=0.5, double_q=True, **DQN_SETTINGS)
    expect("three steps that pay 1", agent.critic.forward([[0], [1], [2]]), [1.75, 1.5, 1], tolerance=0.05)
