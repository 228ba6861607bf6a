# The tracer, and its checking build, which compares every stack with libgcc's.
#
# It runs inside other people's programs, so it has no C++ runtime, and it binds every symbol at load: lazy
# binding would take kilobytes of a small stack. Exceptions pass through it by its unwind tables alone.
PRELOAD_FLAGS = -Ipreload -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti -fno-threadsafe-statics \
  -fasynchronous-unwind-tables -fno-plt -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_GLIBCXX_ASSERTIONS \
  -fno-stack-protector -O2 -fno-lto $(if $(IS_CLANG),-fsized-deallocation)
PRELOAD_LINK = $(CXX) -shared -nodefaultlibs $(LDFLAGS) -Wl,-soname,libmemlog.so -Wl,-z,now -Wl,-z,defs \
  -Wl,-z,nodelete -Wl,--version-script=preload/versions.map
PRELOAD_SOURCES := $(filter-out preload/check/%,$(call sources_in,preload))

# The compiler must not turn these functions' loops into calls to themselves.
$(BUILD)/obj/preload/os/string_functions.o: PRELOAD_FLAGS += -ffreestanding -fno-builtin \
  $(if $(IS_CLANG),,-fno-tree-loop-distribute-patterns -ftree-vectorize -fvect-cost-model=dynamic)

# GCC would keep the stack pointer and the return address in one vector, which lengthens every step of a walk.
$(BUILD)/obj/preload/unwind/resumed_walks.o: PRELOAD_FLAGS += -fno-tree-slp-vectorize

$(BUILD)/obj/preload/%.o: preload/%.cpp
	@mkdir -p $(@D)
	$(COMPILE) $(PRELOAD_FLAGS) -c $< -o $@

$(BUILD)/libmemlog.so: $(call objects_of,$(PRELOAD_SOURCES)) preload/versions.map
	$(PRELOAD_LINK) $(filter %.o,$^) -lc -lgcc -o $@

# Only the files that include recorder/stack_check.h differ.
CHECKED_SOURCES := $(shell grep -l 'recorder/stack_check.h' $(PRELOAD_SOURCES)) preload/check/stack_check.cpp

$(BUILD)/obj/check/%.o: %.cpp
	@mkdir -p $(@D)
	$(COMPILE) $(PRELOAD_FLAGS) -DMEMLOG_CHECK_STACKS -c $< -o $@

$(BUILD)/libmemlog-check.so: $(call objects_of,$(filter-out $(CHECKED_SOURCES),$(PRELOAD_SOURCES))) \
  $(patsubst %.cpp,$(BUILD)/obj/check/%.o,$(CHECKED_SOURCES)) preload/versions.map
	$(PRELOAD_LINK) $(filter %.o,$^) -lgcc_s -lc -lgcc -o $@

# Unit tests and the fuzzer link the parts that they test, without the hooks.
PRELOAD_PARTS := $(filter-out preload/hooks/% preload/os/string_functions.cpp,$(PRELOAD_SOURCES))
PRELOAD_TESTS := $(call sources_in,tests/unit/preload)

$(BUILD)/libpreload-parts.a: $(call objects_of,$(PRELOAD_PARTS))
	rm -f $@
	$(AR) rcs $@ $^

$(call objects_of,$(PRELOAD_TESTS)): private TEST_FLAGS += -Ipreload -O2
$(patsubst %.cpp,$(BUILD)/%,$(PRELOAD_TESTS)): $(BUILD)/libpreload-parts.a
$(BUILD)/obj/tests/fuzz/cfi_fuzzer.o: private TEST_FLAGS += -Ipreload
$(BUILD)/fuzz/cfi_fuzzer: $(call fuzz_objects_of,$(filter preload/unwind/%,$(filter-out %/modules.cpp %_walks.cpp,$(PRELOAD_PARTS))))
