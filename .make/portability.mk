# Other compilers, processors and systems.
.PHONY: tracer-aarch64 tracer-clang check-compiler check-bare check-newer

# The tracer's other builds, which the tests run. CXXFLAGS may be for this processor and compiler alone.
tracer_with = $(MAKE) --no-print-directory BUILD=$(BUILD)/$(1) CXX=$(2) CXXFLAGS='-O2 -g1' \
  $(addprefix $(BUILD)/$(1)/,libmemlog.so libmemlog-check.so)

slow-test-products: tracer-aarch64 tracer-clang

tracer-aarch64:
	+$(call tracer_with,aarch64,aarch64-linux-gnu-g++)

tracer-clang:
	+$(call tracer_with,clang,clang++)

# `make check-compiler CXX=g++-11` builds the product and parses the tests, with no warning allowed, and with no
# precompiled header to hide a missing #include, unless CHECK_PRECOMPILE=yes.
check-compiler:
	@$(PACKAGES) install build test
	@+$(PARALLEL_MAKE) --keep-going BUILD=$(BUILD)/check-$(notdir $(firstword $(CXX))) CXXFLAGS=-O0 WERROR=-Werror \
	  PRECOMPILE=$(CHECK_PRECOMPILE) PARSE_TESTS_ONLY=yes all test-objects

BARE_FOLDER ?= /var/tmp/memlog-bare
BARE_COMMAND ?= make demo && make test

check-bare: export BARE_COMMAND := $(BARE_COMMAND)
check-bare:
	@$(PACKAGES) install bare
	@BARE_KEEP='$(BARE_KEEP)' bash .make/bare_root.sh '$(BARE_FOLDER)' '$(BARE_SUITE)' "$$BARE_COMMAND"

# Debian 13's compiler and libraries, with the precompiled headers that its users get. Without those and
# the batches, CI would take a third longer.
check-newer:
	@+$(MAKE) --no-print-directory check-bare BARE_SUITE=trixie BARE_COMMAND='make check-compiler CHECK_PRECOMPILE=yes IN_BATCHES=yes'
