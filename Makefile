PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install run test lint bench bench-gpu validate calibrate docs
.PHONY: docker-base docker-images docker-run docker-resume test-docker bench-docker

# They reach the recipes as they were typed, through the environment: a $ or a quote is text.
AS_TYPED := OUT SCENARIO SET MOUNT
$(foreach name,$(AS_TYPED),$(eval override $(name) := $$(value $(name))))
export $(AS_TYPED)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@

run: install
	$(BIN)/skygossip run $(if $(SCENARIO),"$$SCENARIO") $(if $(OUT),--out "$$OUT")

test: install
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: install
	$(BIN)/python -m benchmarks $(ONLY)

bench-gpu: install
	$(BIN)/python -m benchmarks.learner_gpu

validate: install
	$(BIN)/python -m benchmarks.validate

calibrate: install
	$(BIN)/python -m benchmarks.calibrate_flow

docs: install
	$(BIN)/python -m skygossip.reference > docs/settings.md

docker-base:
	docker/base.sh

docker-images:
	docker/build.sh network $(if $(filter-out 0,$(GPU)),agents-cuda,agents)

docker-run:
	docker/run.sh

docker-resume:
	docker/run.sh --resume

test-docker: install
	$(BIN)/pytest tests/docker

bench-docker: install
	$(BIN)/python -m benchmarks.containers $(ONLY)
