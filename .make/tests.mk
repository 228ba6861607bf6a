# Each tests/**/NAME_test.cpp is one program: `make build/tests/unit/read/nit_test` builds just that one.
TEST_FLAGS = $(ANALYSIS_FLAGS) -Itests -O0 -g0 \
  -DMEMLOG_SOURCE_DIR='"$(CURDIR)"' -DMEMLOG_BUILD_DIR='"$(abspath $(BUILD))"'
TEST_LIBS = -lgmock -lgtest -lgtest_main -lrapidcheck $(ANALYSIS_LIBS)

$(BUILD)/obj/tests/%.o: tests/%.cpp
	@mkdir -p $(@D)
	$(COMPILE) $(TEST_FLAGS) -c $< -o $@

$(BUILD)/libtest-support.a: $(call objects_of,$(call sources_in,tests/support))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/%_test.o $(BUILD)/libtest-support.a $(BUILD)/libmemlog-analysis.a
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(TEST_LIBS) -o $@
