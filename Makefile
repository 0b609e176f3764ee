# `make run` and `make test` need Python and Node 26. They install the rest, uv included.

UV := $(or $(shell command -v uv),$(CURDIR)/.tools/bin/uv)
RUN := "$(UV)" run --no-sync
# The newest Python. The full suite cannot run on it, since onnxruntime has no build for it.
LATEST_PYTHON := 3.15
FIREFOX_TESTS := first_model editing identities charts
LIBSTDCXX := $(CURDIR)/.tools/libstdcxx/lib/libstdc++.so.6

# The tests start hundreds of interpreters.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-firefox test-latest-python lint install browser benchmarks uv

run: uv
	"$(UV)" sync --locked --inexact --no-dev --compile-bytecode
	test -d workspace || cp -R examples workspace
	$(RUN) thinkgraph studio workspace $(ARGS)

test: lint browser
	cd web && npm test
	$(RUN) pytest -n auto --dist loadfile $(ARGS)

# Playwright 1.65 and later send a BiDi command, setMediaFeaturesOverride, that Firefox ESR 153 lacks.
test-firefox: install
	command -v firefox-esr || command -v firefox \
		|| { apt-get update -qq && apt-get install -y -qq --no-install-recommends firefox-esr; }
	THINKGRAPH_BROWSER=firefox $(RUN) --with "playwright<1.65" \
		python -m pytest $(FIREFOX_TESTS:%=tests/studio/test_%.py) $(ARGS)

test-latest-python: browser
	export UV_PROJECT_ENVIRONMENT=.tools/python-$(LATEST_PYTHON) UV_PYTHON=$(LATEST_PYTHON) \
		&& "$(UV)" sync --locked --extra cluster \
		&& $(RUN) pytest -n auto --dist loadfile tests/engine tests/test_install.py $(ARGS)

lint: install
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports
	"$(UV)" run --script scripts/build_ptx.py --check
	cd web && npm run check

# pycgraph's Linux wheel needs GLIBCXX_3.4.32, which Debian 12 lacks and conda-forge has.
benchmarks: browser
	"$(UV)" sync --locked --all-extras --group bench
	if ! $(RUN) python -c "import pycgraph" 2>/dev/null; then \
		test -e "$(LIBSTDCXX)" || micromamba create -qy -p "$(CURDIR)/.tools/libstdcxx" -c conda-forge libstdcxx \
			|| { echo "pycgraph needs libstdc++ 13.2 or newer. Install that, or micromamba." >&2; exit 1; }; \
		export LD_PRELOAD="$(LIBSTDCXX)"; \
	fi; \
	$(RUN) python -m benchmarks $(ARGS)

install: uv
	"$(UV)" sync --locked --inexact --all-extras

browser: install
	test -n "$$CHROMIUM" || command -v chromium || $(RUN) playwright install --with-deps chromium \
		|| { apt-get update -qq && apt-get install -y -qq chromium; }

uv:
	test -x "$(UV)" || { python3 -m venv .tools && .tools/bin/pip install --quiet uv; }
