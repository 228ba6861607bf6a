# `make` builds everything into build/ and installs nothing.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SUFFIXES:
# No test, benchmark or fuzzer may fetch from the machine's debuginfod servers.
unexport DEBUGINFOD_URLS

BUILD ?= build
CXXFLAGS ?= -O2 -g1
COMPILE = $(CXX) -std=c++20 -Wall -Wextra $(WERROR) -MMD -MP -Isrc -Isrc/include $(CPPFLAGS) $(CXXFLAGS)
# pkg-config names some thirty libraries for Abseil's one container, of which a few are used.
LINK = $(CXX) -Wl,--as-needed $(LDFLAGS)

# These are silent: a missing module is reported by .make/requirements.mk, which can name its package.
PKG_CONFIG ?= pkg-config
includes_of = $(patsubst -I%,-isystem%,$(shell $(PKG_CONFIG) --cflags-only-I $(1) 2>/dev/null))
libraries_of = $(shell $(PKG_CONFIG) --libs $(1) 2>/dev/null)

sources_in = $(sort $(shell find $(1) -name '$(or $(2),*.cpp)' 2>/dev/null))
objects_of = $(patsubst %.cpp,$(BUILD)/obj/%.o,$(1))

# A header of .make/precompiled/ more than halves the time that GCC takes per file, but can hide a missing
# #include. Clang goes without, as it rejects one made with other flags where GCC ignores it.
IS_CLANG := $(findstring clang,$(shell $(CXX) --version 2>/dev/null))
PRECOMPILE = $(if $(IS_CLANG),,yes)
precompiled = $(if $(PRECOMPILE),$(BUILD)/precompiled/$(1).h.gch)
use_precompiled = $(if $(PRECOMPILE),-fpch-preprocess -include $(BUILD)/precompiled/$(1).h)

$(BUILD)/precompiled/%.h: .make/precompiled/%.h
	@mkdir -p $(@D)
	cp $< $@

include $(sort $(wildcard .make/*.mk))

.PHONY: all clean
all: $(BUILD)/libmemlog.so $(BUILD)/libmemlog-analysis.a $(BUILD)/memlog-report $(BUILD)/memlog

clean:
	rm -rf $(BUILD)

-include $(call sources_in,$(BUILD)/obj,*.d)
