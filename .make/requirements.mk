# What the machine must have. A passed check leaves a file in $(BUILD)/checked/.
PACKAGES = CXX='$(CXX)' CPPFLAGS='$(CPPFLAGS)' bash .make/packages.sh

$(BUILD)/checked/build: .make/packages.txt | $(BUILD)/checked/system
	@$(PACKAGES) check build
	@$(PKG_CONFIG) --print-errors --exists $(ANALYSIS_MODULES) capstone
	@touch $@

# The tracer alone needs no library, so that it can be cross-built.
$(call objects_of,$(call sources_in,preload)): | $(BUILD)/checked/system

$(BUILD)/checked/system:
	@command -v $(firstword $(CXX)) >/dev/null || $(PACKAGES) check build
	@bash .make/check_system.sh $(CXX) $(CPPFLAGS)
	@mkdir -p $(@D) && touch $@
