# `make run` and `make test` install what they need. SANITIZE=1 builds with ASan and UBSan, into
# build-asan/. ARGS goes to `warren up`, pytest, the fuzzers, the benchmark or the soak:
# make test ARGS='-k exec'.

BUILD := $(if $(SANITIZE),build-asan,build)
VENV := build/venv
S3_SERVER := build/s3
KUBERNETES := build/kubernetes
export WARREN_BUILD := $(BUILD)
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all programs setup run package test test-all test-kvm test-package lint format fuzz bench soak clean configure python node-clients s3-server kubernetes

all: configure
	cmake --build $(BUILD)

# Without the tests.
programs: configure
	cmake --build $(BUILD) --target installable

setup: needs-all python node-clients s3-server kubernetes

run: needs-run programs
	@scripts/run $(BUILD)/bin/warren $(ARGS)

package: needs-package programs
	umask 022 && cd $(BUILD) && cpack

# Two files at a time. Only root can give each of those processes a network namespace of its own.
SIDE_BY_SIDE := $(if $(filter 0,$(shell id -u)),--numprocesses 2 --dist loadfile)
test: MARKERS := -m 'not slow'
test test-all: needs-test python node-clients s3-server kubernetes all
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --timeout 300
	$(VENV)/bin/pytest $(SIDE_BY_SIDE) $(MARKERS) $(ARGS)

test-kvm: needs-test python all
	scripts/kvm-host test -- $(ARGS)

test-package: needs-test python all
	tests/package/check $(ARGS)

lint: needs-lint python configure
	scripts/lint $(BUILD) $(VENV)

format: needs-lint python
	scripts/sources '*.c' '*.h' | xargs clang-format -i
	$(VENV)/bin/ruff check --quiet --select I --fix .
	$(VENV)/bin/ruff format --quiet .

fuzz: needs-fuzz build-fuzz/build.ninja
	cmake --build build-fuzz --target fuzzers
	PYTHONPATH=tests python3 -m fuzz $(ARGS)

bench: needs-bench python all
	PYTHONPATH=tests:tests/system $(VENV)/bin/python -m bench $(ARGS)

soak: needs-test python programs
	PYTHONPATH=tests:tests/system $(VENV)/bin/python -m soak $(ARGS)

clean:
	rm -rf build build-asan build-fuzz .mypy_cache .pytest_cache .ruff_cache

needs-%:
	@scripts/install-packages $*

configure: $(BUILD)/build.ninja
$(BUILD)/build.ninja:
	@scripts/install-packages --check build
	cmake -S . -B $(BUILD) -G Ninja -DWARREN_SANITIZE=$(if $(SANITIZE),ON,OFF)

build-fuzz/build.ninja:
	cmake -S . -B build-fuzz -G Ninja -DCMAKE_C_COMPILER=clang -DWARREN_SANITIZE=ON -DWARREN_FUZZ=ON

python: $(VENV)/requirements.txt
$(VENV)/requirements.txt: tests/requirements.txt
	@echo "Installing the Python tools of $< into $(VENV)"
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	cp $< $@

# Debian has no S3 server. Without micromamba, the tests that need one are skipped.
s3-server:
	@if [ ! -x $(S3_SERVER)/bin/weed ] && command -v micromamba >/dev/null; then \
		echo "Installing SeaweedFS, an S3 server for the tests, into $(S3_SERVER)"; \
		micromamba create --quiet --yes --prefix $(CURDIR)/$(S3_SERVER) -c conda-forge seaweedfs; \
	fi

# Nor has it Helm or a Kubernetes API server, which the chart's tests need.
kubernetes:
	@if [ ! -x $(KUBERNETES)/bin/helm ] && command -v micromamba >/dev/null; then \
		echo "Installing Helm, Kubernetes and etcd, for the tests, into $(KUBERNETES)"; \
		micromamba create --quiet --yes --prefix $(CURDIR)/$(KUBERNETES) -c conda-forge \
			kubernetes-helm kubernetes-server etcd; \
	fi

node-clients: build/compat/installed
build/compat/installed: tests/compat/node/package-lock.json
	scripts/install-node-clients build/compat
