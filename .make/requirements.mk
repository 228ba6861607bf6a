# What the machine must have. A passed check leaves a file in $(BUILD)/checked/.
PACKAGES = CXX='$(CXX)' CPPFLAGS='$(CPPFLAGS)' bash .make/packages.sh

$(BUILD)/checked/build: .make/packages.txt
	@$(PACKAGES) check build
	@mkdir -p $(@D) && touch $@
