"""The one training loop: collect, store, learn, report, save. It never asks which agent it has."""

import contextlib
import math
import os
import pkgutil
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from cs285.configs import RunConfig
from cs285.errors import BadInput, Diverged, Interrupted, RunFailed
from cs285.infrastructure import console, interrupts, run_folder, warm_start
from cs285.infrastructure.checkpoints import REPLAY, Checkpoints
from cs285.infrastructure.collectors import make_collector
from cs285.infrastructure.envs import EnvFactory
from cs285.infrastructure.reporter import Reporter
from cs285.infrastructure.run_plan import check_own_parts, plan_run
from cs285.infrastructure.run_state import RunState

if TYPE_CHECKING:
    from cs285.agents.base_agent import BaseAgent


class RL_Trainer:
    """Trains the agent that `params` describe. Nothing is written until `run_training_loop`.

    `env_fn(**env_kwargs)` makes your own env, `network(input_shape, output_size)` your own Keras
    model, and `agent_class` is your own subclass of an agent.
    """

    def __init__(
        self,
        params: RunConfig,
        *,
        env_fn: EnvFactory | None = None,
        network: Callable[..., Any] | None = None,
        agent_class: "type[BaseAgent[Any]] | None" = None,
        data_dir: str | os.PathLike[str] = "data",
        command: str | None = None,
    ) -> None:
        own_parts = {"env_fn": env_fn, "network": network, "agent_class": agent_class}
        self._data_dir, self._command = Path(data_dir), command or f"cs285 {params.algorithm}"
        self.logdir, saved = params.resume, None
        if params.resume:
            self._checkpoints = Checkpoints(params.resume)
            saved = self._checkpoints.read()
            check_own_parts(saved, own_parts)
        plan = plan_run(params, env_fn, saved)
        if plan.source:
            check_own_parts(plan.source, {"network": network})
        self.params, self._is_own_agent = plan.params, agent_class is not None
        in_process = bool(network or agent_class) or plan.spaces.pixels
        self.collector = make_collector(
            self.params, plan.recipe, in_process=in_process, pixels=plan.spaces.pixels
        )
        self.reporter = Reporter(self.params, plan.recipe, self.collector)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.collector.close)
            self.collector.open()  # workers start up while TensorFlow is imported
            self.agent = self._build_agent(agent_class, network)
            own_names = [name for name, part in own_parts.items() if part]
            self._state = RunState(self.agent, self.collector, self.reporter, own_names)
            if saved:
                self._state.restore(saved)
            if plan.source:
                same_algorithm = plan.source["settings"]["algorithm"] == params.algorithm
                warm_start.take_weights(self.agent, plan.source, same_algorithm)
            self._notes = plan.notes + self.agent.before_training()
            if self._reached_goal() and "stop_at_return" not in params.chosen():
                self._notes.append("the run had reached its --stop_at_return, so it now goes on past it.")
                self.params = self.params.changed(stop_at_return=None)
            on_failure.pop_all()

    def run_training_loop(self, n_iter: int | None = None) -> dict[str, float]:
        """Train until the run is `n_iter` long in all: iterations, or env steps for DQN, PPO and TRPO.

        By default that is the length in the settings. Returns the latest value of each log tag.
        """
        if n_iter is not None:
            self.params = self.params.changed(**{self.params.length_setting: n_iter})
        collector, params = self.collector, self.params
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(collector.close)
            if collector.progress >= params.length:
                console.say(
                    f"{self.logdir} has done its {params.length} {collector.unit}s. "
                    f"Give a larger --{params.length_setting} to train longer."
                )
                return self.reporter.latest
            stop_requested = cleanup.enter_context(interrupts.deferred())
            # BLAS threads only slow small products down, and their number could change the bits.
            cleanup.enter_context(threadpool_limits(1, "blas"))
            self._open_run(cleanup)
            try:
                finished = False
                while not (finished or stop_requested.is_set()):
                    finished = self._iterate()
                    if self._checkpoints.is_due():
                        self._state.save(self._checkpoints)
                self._state.save(self._checkpoints)
            except (RunFailed, OSError) as error:
                raise RunFailed(
                    f"{error}\nThe run stopped after {collector.iterations} iterations and "
                    f"{collector.env_steps} env steps. Its last good checkpoint is in {self.logdir}."
                ) from error
            finally:
                with contextlib.suppress(OSError):
                    self._state.save_best(self._checkpoints)
        resume = f"{self._command} --resume {shlex.quote(str(self.logdir))}"
        if not finished:
            console.say(self.reporter.summary("Stopped"))
            raise Interrupted(f"The run is saved. To carry on: {resume}")
        console.say(self.reporter.summary("Reached the goal" if self._reached_goal() else "Finished"))
        console.say(f"  Train longer          {resume} --{params.length_setting} {2 * params.length}")
        return self.reporter.latest

    def _iterate(self) -> bool:
        """One iteration. Returns whether it was the last."""
        agent, collector, params = self.agent, self.collector, self.params
        # 1. Act.
        paths = collector.collect(agent.collection_policy())
        if collector.has_new_scores:
            self._note_training_return()
        reached_goal = self._reached_goal()
        last = reached_goal or collector.progress >= params.length
        self.reporter.film_training(agent.collection_policy, last)
        # 2. Store.
        agent.add_to_replay_buffer(paths)
        # 3. Learn, unless this policy is the one that was asked for.
        logs = self._learn(last) if agent.train_batch_size and not reached_goal else {}
        # 4. Report.
        logged = self.reporter.report(logs, agent.actor.snapshot, last)
        if params.best_by == "eval" and "Eval_AverageReturn" in logged:
            self._state.keep_if_best(logged["Eval_AverageReturn"])
        if params.save_params and logged:
            self._checkpoints.save_logged(self._state.get(skip=REPLAY), collector.log_step)
        return last

    def _learn(self, last: bool) -> dict[str, float]:
        agent = self.agent
        agent.logs_are_read = self._is_own_agent or self.reporter.will_log(last)  # a subclass may read them
        try:
            for _ in range(self.params.num_agent_train_steps_per_iter):
                logs = agent.train(*agent.sample(agent.train_batch_size))
        finally:
            agent.logs_are_read = True
        for tag, value in logs.items():
            if not math.isfinite(value):
                raise Diverged(f"{tag} is {value}")
        return logs

    def _reached_goal(self) -> bool:
        goal = self.params.stop_at_return
        return goal is not None and (average := self.collector.average_return) is not None and average >= goal

    def _note_training_return(self) -> None:
        """Called before learning, while the weights are still those that earned the return."""
        average = self.collector.average_return
        if average is not None:
            self.agent.on_average_return(average)
            if self.params.best_by == "train":
                self._state.keep_if_best(average)

    def _build_agent(self, agent_class: Any, network: Any) -> "BaseAgent[Any]":
        from cs285.infrastructure import backend  # slow, so it waits until the input has passed its checks

        params = self.params
        backend.configure(use_gpu=params.use_gpu, which_gpu=params.which_gpu, eager=params.eager)
        backend.keras.utils.set_random_seed(params.seed)  # for envs that draw from the global generators
        agent_class = agent_class or pkgutil.resolve_name(params.agent_class)
        with self.collector.recipe.make() as env:
            agent: BaseAgent[Any] = agent_class(env, params, **({"network": network} if network else {}))
        if self.collector.acts_in_workers and not agent.collection_policy().portable:
            raise BadInput(
                "--num_workers needs a Sequential network of Dense layers with tanh or ReLU, because "
                "workers act in NumPy. Leave the flag out."
            )
        return agent

    def _open_run(self, cleanup: contextlib.ExitStack) -> None:
        is_new = self.logdir is None
        self.logdir = run = self.logdir or run_folder.create(self.params, self._data_dir)
        cleanup.callback(run_folder.lock(run).release)
        self.collector.params = self.params  # the length may have changed
        if is_new:
            run_folder.check_unused(run)  # again, now that no other process can start in it
            self._checkpoints = Checkpoints(run)
            self._state.save_first(self._checkpoints)
        self._checkpoints.check_unchanged()
        run_folder.write_config(run, self.params)
        params, collector = self.params, self.collector
        start = f", from {collector.unit} {collector.progress:,}" if collector.progress else ""
        console.say(
            f"{params.algorithm.upper()} on {params.env_name}: {params.length:,} {collector.unit}s, "
            f"seed {params.seed}{start}\nRun folder: {run}"
        )
        for note in self._notes:
            console.notice(note)
        collector.open()
        self.reporter.open(params, run)
        cleanup.callback(self.reporter.close)
