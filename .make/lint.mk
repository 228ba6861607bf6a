# `make lint-tidy LINT_FILES=analysis/read` checks only some files or folders.
.PHONY: lint lint-layers lint-format lint-tidy lint-scripts

LINT_FILES ?= src preload analysis launcher tests .make .ci
lint_files = $(filter-out $(PAGE_TESTS)/node_modules/%,$(foreach name,$(1),$(call sources_in,$(LINT_FILES),$(name))))
# The programs that tests trace have no rule here: the tests compile them.
TIDY_OBJECTS = $(call objects_of,$(filter-out tests/programs/% tests/bench/%,$(call lint_files,*.cpp)))

lint:
	@$(PACKAGES) install build test slow fuzz lint
	@+$(MAKE) --no-print-directory --keep-going lint-layers lint-format lint-scripts lint-page lint-tidy

lint-layers:
	@python3 -B .ci/layers.py

lint-scripts:
	@shellcheck --shell=bash --severity=warning .ci/run $(call lint_files,*.sh *.bash)
	@pyflakes3 .ci $(call lint_files,*.py)

lint-format:
	@clang-format --dry-run --Werror $(call lint_files,*.c *.cpp *.h)

lint-tidy: $(BUILD)/generated/test_paths.h $(BUILD)/generated/page_template.inc
	@$(if $(TIDY_OBJECTS),$(MAKE) --dry-run --always-make IS_CLANG=yes $(TIDY_OBJECTS),true) | \
	  python3 -B .ci/tidy.py $(call lint_files,*.c *.cpp)
