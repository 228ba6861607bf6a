# `make test-asan` runs the analyzer's quick tests under ASan and UBSan, and `make test-tsan` those that start
# threads under TSan.
#
# The analyzer is built again in $(BUILD)/asan/ or $(BUILD)/tsan/, and the tests' own objects are reused. Unit
# tests are linked with it, and end-to-end tests run its memlog-report.
SANITIZERS = asan tsan
.PHONY: $(SANITIZERS:%=test-%) $(SANITIZERS:%=%-analyzer)

# Without NDEBUG_SANITIZER, Abseil's containers would differ in layout from those of its own libraries.
FLAGS_asan = -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS \
  -DNDEBUG_SANITIZER
FLAGS_tsan = -fsanitize=thread

# The tracer and the launcher are no part of the analyzer. allocations_test traces itself, and a sanitizer replaces malloc.
SANITIZED_UNITS := $(filter-out tests/unit/preload/% tests/unit/launcher/% %/allocations_test.cpp,$(call sources_in,tests/unit,*_test.cpp))
# The scenarios spend their time on tracing, and unit tests reach the same code of the analyzer.
SANITIZED_REPORTS := $(filter-out %/scenarios_test.cpp,$(call sources_in,tests/end_to_end/report,*_test.cpp))
TESTS_asan = $(SANITIZED_UNITS) $(SANITIZED_REPORTS)
# The analyzer starts a thread only to read a log of some size, and to show its progress.
TESTS_tsan = $(patsubst %,tests/unit/read/%_test.cpp,damage files packed real_logs skim trace) \
  $(patsubst %,tests/unit/views/%_test.cpp,findings memory_views time_views) tests/unit/output/export_text_test.cpp \
  $(patsubst %,tests/end_to_end/report/%_test.cpp,command traced)
sanitized_programs = $(patsubst $(BUILD)/tests/unit/%,$(BUILD)/$(1)/tests/unit/%,$(call programs_of,$(TESTS_$(1))))

# Writers, comparisons and graphs are handed finished data, so TSan takes their plain objects.
# Those that write events as a pass goes on are not among them.
TRANSCRIBERS = $(patsubst %,analysis/output/%.cpp,chrome nit memplot heapsnapshot packed)
THREADLESS := $(filter-out $(TRANSCRIBERS),$(filter analysis/output/% analysis/compare/% analysis/graph/%,$(ANALYSIS_SOURCES)))
SOURCES_asan = $(ANALYSIS_SOURCES)
SOURCES_tsan = $(filter-out $(THREADLESS),$(ANALYSIS_SOURCES)) $(call objects_of,$(THREADLESS))
tsan-analyzer: $(call objects_of,$(THREADLESS))

$(SANITIZERS:%=%-analyzer): %-analyzer:
	+@$(MAKE) --no-print-directory ANALYSIS_SOURCES='$(SOURCES_$*)' BUILD=$(BUILD)/$* IN_BATCHES=yes CXXFLAGS='-Og -g1 $(FLAGS_$*)' LDFLAGS='$(FLAGS_$*)' \
	  $(BUILD)/$*/memlog-report

# The whole analyzer comes first, so that of an inline function the linker keeps the instrumented copy.
define sanitized_link
$(BUILD)/$(1)/tests/%_test: $(BUILD)/obj/tests/%_test.o $(BUILD)/libtest-support.a $(1)-analyzer
	@mkdir -p $$(@D)
	$$(LINK) $$(QUICK_LINKER) $(FLAGS_$(1)) -Wl,--whole-archive $(BUILD)/$(1)/libmemlog-analysis.a \
	  -Wl,--no-whole-archive $$(filter %.o %.a,$$^) $$(TEST_LIBS) -o $$@
endef
$(foreach sanitizer,$(SANITIZERS),$(eval $(call sanitized_link,$(sanitizer))))

# A finding aborts, as the sanitizers' usual status of 1 is one that tests expect of memlog-report.
$(SANITIZERS:%=test-%): export ASAN_OPTIONS = abort_on_error=1:detect_stack_use_after_return=1
$(SANITIZERS:%=test-%): export UBSAN_OPTIONS = abort_on_error=1:print_stacktrace=1
$(SANITIZERS:%=test-%): export TSAN_OPTIONS = abort_on_error=1:halt_on_error=1
$(SANITIZERS:%=test-%): export REPORT_UNDER_TEST = $(abspath $(BUILD))/$(@:test-%=%)/memlog-report
$(SANITIZERS:%=test-%): test-%:
	@$(PACKAGES) install build demo test
	$(call run_tests,quick,test-products $*-analyzer,$(call sanitized_programs,$*))
