# The analysis library and the two commands.
#
# A library is named by its pkg-config module. libiberty has none.
ANALYSIS_MODULES = libdw libelf fmt libzstd liblzma zlib absl_flat_hash_map icu-uc libutf8proc
ANALYSIS_OTHER_LIBS = -liberty -pthread
ANALYSIS_FLAGS := -Ianalysis -Ianalysis/include -I$(BUILD)/generated $(call includes_of,$(ANALYSIS_MODULES))
ANALYSIS_LIBS := $(call libraries_of,$(ANALYSIS_MODULES)) $(ANALYSIS_OTHER_LIBS)
ANALYSIS_SOURCES := $(filter-out analysis/cli/%,$(call sources_in,analysis))

$(BUILD)/precompiled/analysis.h.gch: $(BUILD)/precompiled/analysis.h | $(BUILD)/checked/build
	$(COMPILE) $(ANALYSIS_FLAGS) -x c++-header -c $< -o $@

$(BUILD)/obj/analysis/%.o: analysis/%.cpp $(call precompiled,analysis) | $(BUILD)/checked/build
	@mkdir -p $(@D)
	$(COMPILE) $(ANALYSIS_FLAGS) $(call use_precompiled,analysis) -c $< -o $@

# Vectors would join a block's fields and sums that change together, which then stall on each other.
$(BUILD)/obj/analysis/replay/%.o $(BUILD)/obj/analysis/views/%.o $(BUILD)/obj/analysis/keep/%.o: \
  private ANALYSIS_FLAGS += -fno-tree-slp-vectorize

$(BUILD)/obj/launcher/%.o: launcher/%.cpp $(call precompiled,analysis) | $(BUILD)/checked/build
	@mkdir -p $(@D)
	$(COMPILE) $(ANALYSIS_FLAGS) -I. $(call use_precompiled,analysis) -c $< -o $@

# IN_BATCHES=yes is far quicker from nothing, but builds all again after any change. Then an object among
# ANALYSIS_SOURCES is taken as it is.
ifdef IN_BATCHES
$(BUILD)/libmemlog-analysis.a: $(ANALYSIS_SOURCES) $(call sources_in,analysis src,*.h) $(call precompiled,analysis) \
    $(BUILD)/generated/page_template.inc
	python3 -B .ci/batches.py $@ $(ANALYSIS_SOURCES) -- $(COMPILE) $(ANALYSIS_FLAGS) $(call use_precompiled,analysis)
else
$(BUILD)/libmemlog-analysis.a: $(call objects_of,$(ANALYSIS_SOURCES))
	rm -f $@
	$(AR) rcs $@ $^
endif

# The tracer leaves alone any program that exports this symbol, so a stray LD_PRELOAD can't replace a log.
UNTRACED = -Wl,--defsym=memlog_do_not_trace=main -Wl,--export-dynamic-symbol=memlog_do_not_trace

$(BUILD)/memlog-report: $(call objects_of,$(call sources_in,analysis/cli)) $(BUILD)/libmemlog-analysis.a
	$(LINK) $(UNTRACED) $^ $(ANALYSIS_LIBS) -o $@

# The launcher checks the report's flags with memlog-report's own parser, before the command starts.
LAUNCHER_SOURCES := $(call sources_in,launcher) $(addprefix analysis/cli/,options.cpp destination.cpp)

$(BUILD)/memlog: $(call objects_of,$(LAUNCHER_SOURCES)) $(BUILD)/libmemlog-analysis.a
	$(LINK) $(UNTRACED) $^ $(ANALYSIS_LIBS) $(call libraries_of,capstone) -o $@

$(BUILD)/obj/tests/unit/launcher/patching_test.o: private TEST_FLAGS += -I.
$(BUILD)/tests/unit/launcher/patching_test: private TEST_LIBS += $(call libraries_of,capstone)
$(BUILD)/tests/unit/launcher/patching_test: $(call objects_of,launcher/elf_file.cpp \
  $(addprefix launcher/attach/,decoder.cpp modules.cpp obstacles.cpp prologue.cpp target.cpp))
