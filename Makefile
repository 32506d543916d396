PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-slow lint bench

run: .venv/installed
	$(BIN)/python scripts/run_hw3_actor_critic.py --env_name CartPole-v0 -ntu 10

test: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not slow"

test-slow: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 4 -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed .venv-peers/installed
	$(BIN)/python benchmarks/bench.py $(ROWS)

.venv-peers/installed: benchmarks/peer-requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet -r $<
	touch $@

.venv/installed: setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[mujoco,ray,test,lint]"
	touch $@
