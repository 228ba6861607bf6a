# `make` builds everything into build/ and installs nothing.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SUFFIXES:

BUILD ?= build
CXXFLAGS ?= -O2 -g1
COMPILE = $(CXX) -std=c++20 -Wall -Wextra -MMD -MP -Isrc -Isrc/include $(CPPFLAGS) $(CXXFLAGS)

sources_in = $(sort $(shell find $(1) -name '$(or $(2),*.cpp)' 2>/dev/null))
objects_of = $(patsubst %.cpp,$(BUILD)/obj/%.o,$(1))

include $(sort $(wildcard .make/*.mk))

.PHONY: all clean
all: $(BUILD)/libmemlog.so $(BUILD)/libmemlog-analysis.a $(BUILD)/memlog-report $(BUILD)/memlog

clean:
	rm -rf $(BUILD)

-include $(call sources_in,$(BUILD)/obj,*.d)
