# The targets that install what they lack and use every core.
.PHONY: demo test test-products check-bare

PARALLEL_MAKE = $(MAKE) --no-print-directory --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
TEST_PROGRAMS := $(patsubst %.cpp,$(BUILD)/%,$(call sources_in,tests,*_test.cpp))
DEMO_COMMAND = sqlite3 :memory: ".read tests/bench/workloads/orders.sql"

demo:
	@$(PACKAGES) install build demo
	@echo "Building memlog. The first time takes a few minutes."
	@+$(PARALLEL_MAKE) all
	@echo; echo '$$ $(BUILD)/memlog --file $(BUILD)/demo.log $(DEMO_COMMAND) >/dev/null'
	@$(BUILD)/memlog --file $(BUILD)/demo.log $(DEMO_COMMAND) 2>&1 >/dev/null

# What tests run, besides themselves. Other files add to this.
test-products: all

# Old test programs go first, so that one that no longer compiles can't pass.
test:
	@$(PACKAGES) install build demo deb test
	@echo "Building memlog and $(words $(TEST_PROGRAMS)) test programs."
	@rm -f $(TEST_PROGRAMS)
	@+$(PARALLEL_MAKE) --keep-going test-products $(TEST_PROGRAMS); \
	  BUILD_STATUS=$$? MAKE='$(MAKE)' bash .make/run_tests.sh $(BUILD)/results $(TEST_PROGRAMS) test-page

BARE_FOLDER ?= /var/tmp/memlog-bare
BARE_COMMAND ?= make demo && make test

check-bare:
	bash .make/bare_root.sh '$(BARE_FOLDER)' '$(BARE_COMMAND)'
