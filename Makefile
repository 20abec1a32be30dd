# `make test` runs every check, and installs the Python packages that they need into VENV.
VENV ?= target/venv
CARGO_FLAGS ?= --locked
FEATURES ?= hdf5,mpi
# `make install` puts the libraries and headers for C and C++ there.
PREFIX ?= /usr/local
PROFILE ?= release
INSTALL_BUILDS ?= --package openpmd-c

REQUIREMENTS := tests/interop/requirements.txt
BIN := $(VENV)/bin
# Tests need no annotations; all other Python does.
TYPED_PYTHON := $(shell find . -name '*.py' -not -path './target/*' -not -path './.*' -not -path './$(VENV)/*' \
	-not -name 'test_*.py' -not -name conftest.py)
TOOLS ?= target/tools
CBINDGEN := $(TOOLS)/bin/cbindgen
GENERATE_HEADER := $(CBINDGEN) --quiet --config bindings/c/cbindgen.toml --output bindings/c/include/openpmd.h bindings/c/src/lib.rs
C_SOURCES := $(shell find bindings/c examples/native -name '*.c' -o -name '*.[ch]pp' -o -name check.h)

.PHONY: install header system-packages test lint test-rust test-interop test-python
.NOTPARALLEL:

test: lint test-rust test-interop test-python

lint: $(VENV)/installed $(CBINDGEN) system-packages
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	cargo clippy $(CARGO_FLAGS) --workspace --all-targets --features $(FEATURES) -- -D warnings
	cargo clippy $(CARGO_FLAGS) --package openpmd-c -- -D warnings # with no feature at all
	$(GENERATE_HEADER) --verify || { echo "the C header was out of date, and is generated anew"; false; }
	$(BIN)/clang-format --dry-run --Werror $(C_SOURCES)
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

install:
	cargo build $(CARGO_FLAGS) $(INSTALL_BUILDS) --profile $(PROFILE) --features '$(FEATURES)'
	bindings/c/package/install.sh '$(or $(CARGO_TARGET_DIR),target)/$(PROFILE:dev=debug)' '$(FEATURES)' '$(PREFIX)' '$(DESTDIR)'

header: $(CBINDGEN)
	$(GENERATE_HEADER)

# As a dependency it would change the features of crates that the library uses, and have them compiled twice.
$(CBINDGEN):
	CARGO_PROFILE_DEV_DEBUG=false cargo install --locked --debug --root $(TOOLS) cbindgen@0.29.2

# With Debian's tools, this installs what the features link with and the tests run. Elsewhere, install them yourself.
SYSTEM_PACKAGES := libhdf5-dev pkg-config libopenmpi-dev openmpi-bin libclang-dev cmake g++ gfortran
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
system-packages:
	@! command -v apt-get >/dev/null || dpkg -s $(SYSTEM_PACKAGES) >/dev/null 2>&1 \
		|| { $(SUDO) apt-get update && $(SUDO) apt-get install -y --no-install-recommends $(SYSTEM_PACKAGES); }

# The stamp is a copy, not a date, so that checkouts of different ages can share one VENV.
.PHONY: $(VENV)/installed
$(VENV)/installed:
	@cmp -s $(REQUIREMENTS) $@ || { python3 -m venv $(VENV) \
		&& $(BIN)/pip install --quiet --requirement $(REQUIREMENTS) && cp $(REQUIREMENTS) $@; }
