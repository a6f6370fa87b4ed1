PYTHON ?= python3
BIN := .venv/bin
UV := .uv/bin/uv

.PHONY: install neural demo test test-slow lint lock

install: .venv/installed

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet --quiet uv

.venv/installed: requirements.lock pyproject.toml .python-version | $(UV)
	@$(UV) venv --quiet --clear .venv 2>/dev/null || \
		{ echo "Python $$(cat .python-version) is needed, and uv can neither find nor download it. Install it, and run make again."; exit 1; }
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	$(BIN)/python -m compileall -q flows deployments tasks llmevalrec_core
	touch $@

# The trained baselines. PyTorch takes 6 GB, so `install` leaves it out.
neural: install
	$(UV) pip install --quiet --python $(BIN)/python --constraints requirements.lock -e '.[neural]'

demo: install
	$(BIN)/llmevalrec demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-slow: install
	$(BIN)/pytest -n 2 --dist loadfile -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: | $(UV)
	$(UV) pip compile --quiet --universal --upgrade --no-annotate --no-header \
		--extra dask --group dev pyproject.toml -o requirements.lock
