PYTHON ?= python3
BIN := .venv/bin

.PHONY: test submission

test: .venv/installed
	$(BIN)/pytest -q --tb=short

submission: .venv/installed
	$(BIN)/python scripts/pack_submission.py

.venv/installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e ".[mujoco,test]"
	touch $@
