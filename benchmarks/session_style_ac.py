"""The work of `cs285 ac --env_name CartPole-v0 -ntu 10`, written the TensorFlow 1 way, to time against.

One `session.run` for each action, for each critic step and for each renewal of the targets.
It keeps no logs and no checkpoints, which only favours it. Time it with `time python <this file>`.
"""

import itertools

import gymnasium as gym
import numpy as np
import tensorflow.compat.v1 as tf

ITERATIONS, BATCH, EVAL_BATCH, EVAL_EVERY, RENEWALS, STEPS, RATE = 200, 1000, 400, 10, 10, 10, 5e-3

tf.disable_eager_execution()
tf.set_random_seed(1)


def mlp(x, outputs):
    for layer, (rows, columns) in enumerate(itertools.pairwise([4, 64, 64, outputs])):
        x = x @ tf.Variable(tf.glorot_uniform_initializer()((rows, columns))) + tf.Variable(tf.zeros(columns))
        x = tf.tanh(x) if layer < 2 else x
    return x


observations, actions = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.int32, [None])
numbers = tf.placeholder(tf.float32, [None])  # advantages for the actor, targets for the critic
logits, values = mlp(observations, 2), mlp(observations, 1)[:, 0]
sample = tf.random.categorical(logits, 1)[0, 0]
surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=actions, logits=logits)
actor_step = tf.train.AdamOptimizer(RATE).minimize(tf.reduce_sum(surprise * numbers))
critic_step = tf.train.AdamOptimizer(RATE).minimize(tf.reduce_mean(tf.square(values - numbers)))


def play(session, env, min_steps):
    steps = []
    while len(steps) < min_steps:
        (ob, _), over = env.reset(), False
        while not over:
            action = session.run(sample, {observations: ob[None]})
            next_ob, reward, terminated, truncated, _ = env.step(action)
            over = terminated or truncated
            steps.append((ob, action, reward, next_ob, over))
            ob = next_ob
    return [np.array(column) for column in zip(*steps, strict=True)]


def train(session, ob, action, reward, next_ob, over):
    def targets():
        return reward + session.run(values, {observations: next_ob}) * ~over

    for _ in range(RENEWALS):
        feed = {observations: ob, numbers: targets()}
        for _ in range(STEPS):
            session.run(critic_step, feed)
    advantage = targets() - session.run(values, {observations: ob})
    advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    session.run(actor_step, {observations: ob, actions: action, numbers: advantage})


if __name__ == "__main__":
    with tf.Session() as session, gym.make("CartPole-v0") as env:
        session.run(tf.global_variables_initializer())
        env.reset(seed=1)
        for iteration in range(ITERATIONS):
            train(session, *(column[-BATCH:] for column in play(session, env, BATCH)))
            if iteration % EVAL_EVERY == 0 or iteration == ITERATIONS - 1:
                *_, reward, _, over = play(session, env, EVAL_BATCH)
                print(f"Eval_AverageReturn : {reward.sum() / over.sum()}")
