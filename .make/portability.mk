# The tracer's other builds, which the tests run. CXXFLAGS may be for this processor and compiler alone.
.PHONY: tracer-aarch64 tracer-clang

tracer_with = $(MAKE) --no-print-directory BUILD=$(BUILD)/$(1) CXX=$(2) CXXFLAGS='-O2 -g1' \
  $(addprefix $(BUILD)/$(1)/,libmemlog.so libmemlog-check.so)

slow-test-products: tracer-aarch64 tracer-clang

tracer-aarch64:
	+$(call tracer_with,aarch64,aarch64-linux-gnu-g++)

tracer-clang:
	+$(call tracer_with,clang,clang++)
