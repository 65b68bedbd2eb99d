PYTHON ?= python3
DEV := .venv/bin
SERVE := .venv-serve/bin
DIGITS := datasets/multi-mnist
# torchvision imports only beside its own release of torch, so timm has an environment of its own.
VISION := torch==2.14.1 torchvision==0.29.1 timm==1.0.32
LOWEST_TIMM = timm==$(shell sed -n 's/.*"timm>=\([0-9.]*\)".*/\1/p' pyproject.toml)
# The tests start many interpreters, and each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test test-vision lint format reference example digits benchmark image pin clean

serve: .venv-serve/installed  ## Serve the example models, in an environment without torch
	$(SERVE)/sepnet serve exported_models --default-model adult $(ARGS)

test: .venv/installed  ## Run the tests, in two processes of one thread each
	OMP_NUM_THREADS=1 $(DEV)/pytest --numprocesses 2 --dist worksteal $(ARGS)

test-vision: .venv-vision/installed  ## Run the tests of timm's backbones, and a few on its lowest version; needs the model hub
	OMP_NUM_THREADS=1 .venv-vision/bin/pytest -m vision tests/images/test_pretrained.py $(ARGS)
	.venv-vision/bin/pip install --quiet --no-deps --upgrade --target .venv-vision/lowest $(LOWEST_TIMM)
	OMP_NUM_THREADS=1 PYTHONPATH=.venv-vision/lowest .venv-vision/bin/pytest -m vision \
	  tests/images/test_pretrained.py -k 'other_families or pretrained_backbone' -W ignore::FutureWarning

lint: .venv/installed  ## Check style, types and the imports between packages
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports

format: .venv/installed
	$(DEV)/ruff check --fix .
	$(DEV)/ruff format .

reference: .venv/installed  ## Build docs/reference.md again from the docstrings
	$(DEV)/python docs/reference.py

example: .venv/installed  ## Train the example model again, and redraw its front
	$(DEV)/sepnet train data/adult.csv.gz --target income --fair sex --out exported_models/adult
	$(DEV)/sepnet front exported_models/adult --out docs/front.png

digits: .venv/installed  ## Train the example on images again; needs SEPNET_DATA
	$(DEV)/python -m benchmarks.multi_mnist $(DIGITS)
	OMP_NUM_THREADS=1 $(DEV)/sepnet train $(DIGITS)/train.csv --target top_left --target bottom_right \
	  --validation $(DIGITS)/validation.csv --test $(DIGITS)/test.csv \
	  --objective compute --epochs 4 --no-holdout --out exported_models/multi-mnist

benchmark: .venv/installed  ## Measure what docs/benchmarks.md reports; needs SEPNET_DATA and wrk
	$(DEV)/pip install --quiet --constraint constraints.txt --editable '.[peers]'
	$(DEV)/python -m benchmarks $(ARGS)

image:  ## Build the CPU image with buildah, and check that it serves
	deploy/check-image.sh $(ARGS)

pin: .venv/installed  ## Record the versions that .venv holds
	$(DEV)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

clean:
	rm -rf .venv .venv-serve .venv-vision dist

.venv/installed: EXTRAS := [dev]
.venv-vision/installed: EXTRAS := [vision,test]
.venv-vision/installed: PIP_FLAGS := --no-compile  # its few tests import little of it
.venv-vision/installed: PINS = { grep -v '^torch==' constraints.txt; printf '%s\n' $(VISION); }
PINS = cat constraints.txt
%/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sepnet needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*
	$(PINS) > $*/constraints.txt
	$*/bin/pip install --quiet $(PIP_FLAGS) --constraint $*/constraints.txt --editable '.$(EXTRAS)'
	touch $@
