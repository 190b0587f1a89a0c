PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := models connectors daemon

.PHONY: install demo test lint benchmarks

install: $(VENV)/installed

demo: install
	$(BIN)/socioscope demo

test: install
	$(BIN)/pytest -n auto --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(PACKAGES:%=-p socioscope.%)
	$(BIN)/lint-imports

benchmarks: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt uv

# The editable install links each file, so a folder that gains or loses one needs it again.
$(VENV)/installed: $(BIN)/uv pyproject.toml constraints.txt $(PACKAGES)
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt --compile-bytecode \
		--reinstall-package socioscope --config-settings-package socioscope:editable_mode=strict -e '.[test]'
	touch $@
