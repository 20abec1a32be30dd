# `make test` runs every check, and installs the Python packages that they need into VENV.
VENV ?= target/venv
CARGO_FLAGS ?= --locked
FEATURES ?= hdf5,mpi

REQUIREMENTS := tests/interop/requirements.txt
BIN := $(VENV)/bin
# Tests need no annotations; all other Python does.
TYPED_PYTHON := $(shell find . -name '*.py' -not -path './target/*' -not -path './.*' -not -path './$(VENV)/*' \
	-not -name 'test_*.py' -not -name conftest.py)

.PHONY: system-packages test lint test-rust test-interop test-python
.NOTPARALLEL:

test: lint test-rust test-interop test-python

lint: $(VENV)/installed system-packages
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	cargo clippy $(CARGO_FLAGS) --workspace --all-targets --features $(FEATURES) -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(if $(TYPED_PYTHON),$(BIN)/mypy --strict --ignore-missing-imports $(TYPED_PYTHON))

test-rust: system-packages
	cargo test $(CARGO_FLAGS) --workspace --features $(FEATURES)

test-interop: $(VENV)/installed system-packages
	$(BIN)/pytest -q -p no:cacheprovider tests/interop

# The wheel is built as the tests are, with the system's HDF5, so that it shares most of their compiling.
test-python: $(VENV)/installed system-packages
	rm -rf target/wheels
	$(BIN)/maturin build $(CARGO_FLAGS) --profile dev --features $(FEATURES) --interpreter $(BIN)/python \
		--auditwheel skip --compatibility linux --compression-method stored --out target/wheels
	$(BIN)/pip install --quiet --force-reinstall --no-deps target/wheels/*.whl
	$(BIN)/python -m mypy.stubtest openpmd._native
	$(BIN)/pytest -q -p no:cacheprovider bindings/python/tests

# With Debian's tools, this installs what the features link with. Elsewhere, install HDF5, Open MPI and libclang yourself.
SYSTEM_PACKAGES := libhdf5-dev pkg-config libopenmpi-dev openmpi-bin libclang-dev
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
system-packages:
	@! command -v apt-get >/dev/null || dpkg -s $(SYSTEM_PACKAGES) >/dev/null 2>&1 \
		|| { $(SUDO) apt-get update && $(SUDO) apt-get install -y --no-install-recommends $(SYSTEM_PACKAGES); }

# The stamp is a copy, not a date, so that checkouts of different ages can share one VENV.
.PHONY: $(VENV)/installed
$(VENV)/installed:
	@cmp -s $(REQUIREMENTS) $@ || { python3 -m venv $(VENV) \
		&& $(BIN)/pip install --quiet --requirement $(REQUIREMENTS) && cp $(REQUIREMENTS) $@; }
