PYTHON ?= python3
DEV := .venv/bin
SERVE := .venv-serve/bin

.PHONY: serve test lint format example benchmark image pin clean

serve: .venv-serve/installed  ## Serve the example model, in an environment without torch
	$(SERVE)/sepnet serve exported_models $(ARGS)

test: .venv/installed  ## Run the tests
	$(DEV)/pytest $(ARGS)

lint: .venv/installed  ## Check style, types and the imports between packages
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports

format: .venv/installed
	$(DEV)/ruff check --fix .
	$(DEV)/ruff format .

example: .venv/installed  ## Train the example model again, and redraw its front
	$(DEV)/sepnet train data/adult.csv.gz --target income --fair sex --out exported_models/adult
	$(DEV)/sepnet front exported_models/adult --out docs/front.png

benchmark: .venv/installed  ## Measure what docs/benchmarks.md reports; needs SEPNET_DATA and wrk
	$(DEV)/pip install --quiet --constraint constraints.txt --editable '.[peers]'
	$(DEV)/python -m benchmarks $(ARGS)

image:  ## Build the CPU image with buildah, and check that it serves
	deploy/check-image.sh $(ARGS)

pin: .venv/installed  ## Record the versions that .venv holds
	$(DEV)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

clean:
	rm -rf .venv .venv-serve dist

.venv/installed: EXTRAS := [dev]
%/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sepnet needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --constraint constraints.txt --editable '.$(EXTRAS)'
	touch $@
