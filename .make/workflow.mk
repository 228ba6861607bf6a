# The targets that install what they lack and use every core.
.PHONY: demo test test-slow test-all test-products slow-test-products

PARALLEL_MAKE = $(MAKE) --no-print-directory --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
DEMO_SOURCE = tests/programs/demo/shop.c

demo:
	@$(PACKAGES) install build demo
	@echo "Building memlog. The first time takes a few minutes."
	@+$(PARALLEL_MAKE) all
	@echo; echo '$$ $(CXX) -x c -g $(DEMO_SOURCE) -o $(BUILD)/shop -lsqlite3'
	@$(CXX) -x c -g $(DEMO_SOURCE) -o $(BUILD)/shop -lsqlite3
	@echo '$$ $(BUILD)/memlog --file $(BUILD)/demo.log $(BUILD)/shop >/dev/null'
	@$(BUILD)/memlog --file $(BUILD)/demo.log $(BUILD)/shop 2>&1 >/dev/null

# What tests run, besides themselves. Other files add to these.
test-products: all
slow-test-products: test-products

# A test is slow if it needs a large package or much time. Slow tests are in tests/slow/, or have SLOW in their
# name where they share a fixture with quick ones. ONLY=TEXT keeps the suites whose path has that text.
TEST_SOURCES := $(call sources_in,tests,*_test.cpp)
SLOW_SOURCES := $(filter tests/slow/%,$(TEST_SOURCES))
QUICK_SOURCES := $(filter-out tests/slow/%,$(TEST_SOURCES))
only = $(strip $(foreach suite,$(1),$(if $(findstring $(or $(ONLY),test),$(suite)),$(suite))))
programs_of = $(patsubst %.cpp,$(BUILD)/%,$(call only,$(1)))

# run_tests,KIND,PRODUCTS,PROGRAMS,OTHER_SUITES. Old programs go first, so that one that no longer compiles
# can't pass.
define run_tests
@echo "Building memlog and $(words $(3)) test programs."
@rm -f $(3)
@+$(PARALLEL_MAKE) --keep-going $(2) $(3); \
  BUILD_STATUS=$$? MAKE='$(MAKE)' bash .make/run_tests.sh $(BUILD)/results/$@ $(1) $(4) $(3)
endef

test:
	@$(PACKAGES) install build demo test
	$(call run_tests,quick,test-products,$(call programs_of,$(QUICK_SOURCES)))

test-slow:
	@$(PACKAGES) install build demo test slow deb
	$(call run_tests,slow,slow-test-products,$(call programs_of,$(SLOW_SOURCES) \
	  $(shell grep -lE 'SLOW[_,]' $(QUICK_SOURCES))),$(call only,test-page))

test-all:
	@$(PACKAGES) install build demo test slow deb
	$(call run_tests,all,slow-test-products,$(call programs_of,$(SLOW_SOURCES) $(QUICK_SOURCES)),$(call only,test-page))
