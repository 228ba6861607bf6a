# Each tests/**/NAME_test.cpp is one program: `make build/tests/unit/read/nit_test` builds just that one.
TEST_MODULES = gmock gtest_main
TEST_INCLUDES := $(call includes_of,$(TEST_MODULES))
TEST_FLAGS = $(ANALYSIS_FLAGS) $(TEST_INCLUDES) -Itests -O0 -g0 $(if $(PARSE_TESTS_ONLY),-fsyntax-only)
TEST_PATHS = $(BUILD)/generated/test_paths.h
QUICK_LINKER := $(if $(shell command -v ld.gold),-fuse-ld=gold)
TEST_LIBS := $(call libraries_of,$(TEST_MODULES)) -lrapidcheck $(ANALYSIS_LIBS)

# A header rather than -D flags, so that ccache can share the precompiled header between checkouts.
# It is written again if the checkout has moved.
.PHONY: moved
$(TEST_PATHS): $(if $(findstring "$(CURDIR)",$(file <$(TEST_PATHS))),,moved)
	@mkdir -p $(@D)
	@printf '#define MEMLOG_%s_DIR "%s"\n' SOURCE "$(CURDIR)" BUILD "$(abspath $(BUILD))" >$@

$(BUILD)/precompiled/tests.h.gch: $(BUILD)/precompiled/tests.h
	$(COMPILE) $(filter-out -fsyntax-only,$(TEST_FLAGS)) -x c++-header -c $< -o $@

$(BUILD)/obj/tests/%.o: tests/%.cpp $(call precompiled,tests) $(TEST_PATHS)
	@mkdir -p $(@D)
	$(COMPILE) $(TEST_FLAGS) $(call use_precompiled,tests) -include $(TEST_PATHS) -c $< -o $@

# The programs that tests trace have no rule here: the tests compile them. The fuzzers need a header of Clang's.
TEST_UNITS := $(filter-out tests/programs/% tests/bench/% tests/fuzz/% tests/page/%,$(call sources_in,tests))
# Tests of the tracer's and the launcher's parts have flags of their own, and so go in no batch.
BATCHED_TESTS := $(if $(and $(IN_BATCHES),$(PARSE_TESTS_ONLY)),$(filter-out tests/unit/preload/% tests/unit/launcher/%,$(TEST_UNITS)))
.PHONY: test-objects
test-objects: $(call objects_of,$(filter-out $(BATCHED_TESTS),$(TEST_UNITS))) $(call precompiled,tests) $(TEST_PATHS)
	$(if $(BATCHED_TESTS),python3 -B .ci/batches.py $(BUILD)/tests.a $(BATCHED_TESTS) -- \
	  $(COMPILE) $(TEST_FLAGS) $(call use_precompiled,tests) -include $(TEST_PATHS))

$(BUILD)/libtest-support.a: $(call objects_of,$(call sources_in,tests/support))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/%_test.o $(BUILD)/libtest-support.a $(BUILD)/libmemlog-analysis.a
	@mkdir -p $(@D)
	$(LINK) $(QUICK_LINKER) $(filter %.o,$^) $(filter %.a,$^) $(TEST_LIBS) -o $@
