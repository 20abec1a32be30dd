# `make test` runs every check, and installs the Python packages that they need into VENV.
VENV ?= target/venv
CARGO_FLAGS ?= --locked

REQUIREMENTS := tests/interop/requirements.txt
BIN := $(VENV)/bin
# Tests need no annotations; all other Python does.
TYPED_PYTHON := $(shell find . -name '*.py' -not -path './target/*' -not -path './.*' -not -path './$(VENV)/*' \
	-not -name 'test_*.py' -not -name conftest.py)

.PHONY: test lint test-rust test-interop
.NOTPARALLEL:

test: lint test-rust test-interop

lint: $(VENV)/installed
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --workspace --all-targets -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(if $(TYPED_PYTHON),$(BIN)/mypy --strict --ignore-missing-imports $(TYPED_PYTHON))

test-rust:
	cargo test $(CARGO_FLAGS) --workspace

test-interop: $(VENV)/installed
	$(BIN)/pytest -q -p no:cacheprovider tests/interop

# The stamp is a copy, not a date, so that checkouts of different ages can share one VENV.
.PHONY: $(VENV)/installed
$(VENV)/installed:
	@cmp -s $(REQUIREMENTS) $@ || { python3 -m venv $(VENV) \
		&& $(BIN)/pip install --quiet --requirement $(REQUIREMENTS) && cp $(REQUIREMENTS) $@; }
