# `make fuzz` runs each tests/fuzz/NAME_fuzzer.cpp under libFuzzer, ASan and UBSan; `make fuzz-NAME` runs one.
# What a fuzzer has learnt stays in $(BUILD)/fuzz/corpus/NAME/, and an input that fails in $(BUILD)/fuzz/.
# A fuzzer uses tests/fuzz/NAME.dict if there is one. Of the analyzer, only FUZZED_FOLDERS are instrumented.
FUZZ_SECONDS ?= 600
FUZZ_CXX ?= clang++
FUZZ_FLAGS = -std=c++20 -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS \
  -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzzer.cpp,%,$(call sources_in,tests/fuzz,*_fuzzer.cpp))
FUZZED_FOLDERS ?= analysis/read analysis/replay analysis/views analysis/query
fuzz_objects_of = $(patsubst %.cpp,$(BUILD)/obj/fuzz/%.o,$(1))

.PHONY: fuzz fuzzers $(FUZZ_NAMES:%=fuzz-%)
fuzz: $(FUZZ_NAMES:%=fuzz-%)
fuzzers: $(FUZZ_NAMES:%=$(BUILD)/fuzz/%_fuzzer)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%_fuzzer
	@mkdir -p $(BUILD)/fuzz/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=60 -len_control=0 -max_len=1024 -print_final_stats=1 \
	  -artifact_prefix=$(BUILD)/fuzz/$*- $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) $(BUILD)/fuzz/corpus/$*

$(BUILD)/checked/fuzz: .make/packages.txt | $(BUILD)/checked/build
	@$(PACKAGES) check fuzz
	@touch $@

$(BUILD)/obj/fuzz/%.o: %.cpp | $(BUILD)/checked/fuzz
	@mkdir -p $(@D)
	$(FUZZ_CXX) $(FUZZ_FLAGS) -Wall -Wextra -MMD -MP -Isrc -Isrc/include -Ipreload -Itests $(ANALYSIS_FLAGS) -c $< -o $@

$(BUILD)/fuzz/libfuzzed.a: $(call fuzz_objects_of,$(call sources_in,$(FUZZED_FOLDERS)))
	@mkdir -p $(@D)
	rm -f $@
	$(AR) rcs $@ $^

# Another file gives a fuzzer more objects with `$(BUILD)/fuzz/NAME_fuzzer: $(call fuzz_objects_of,SOURCES)`.
$(BUILD)/fuzz/%_fuzzer: $(BUILD)/obj/fuzz/tests/fuzz/%_fuzzer.o $(BUILD)/fuzz/libfuzzed.a $(BUILD)/libmemlog-analysis.a
	$(FUZZ_CXX) -fsanitize=fuzzer,address,undefined $(filter %.o,$^) $(filter %.a,$^) $(ANALYSIS_LIBS) -o $@
