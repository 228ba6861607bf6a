# The HTML report's template, built from analysis/page/ and Debian's D3, and its tests and linters.
PAGE_DIR = analysis/page
PAGE_TESTS = tests/page
PAGE_BUILD = $(BUILD)/generated/page

NODE_MODULES_DIR ?= /usr/share/nodejs
PACKAGE_DOCS_DIR ?= /usr/share/doc
# Each comes after those that it uses.
D3_MODULES = $(addprefix d3-,array collection color dispatch ease format interpolate path selection time \
  time-format timer axis drag scale shape transition brush)
D3_SCRIPTS = $(foreach module,$(D3_MODULES),$(NODE_MODULES_DIR)/$(module)/dist/$(module).min.js)

PAGE_STYLES = $(addprefix $(PAGE_DIR)/,theme.css layout.css tables.css charts.css)
# Only main.js runs anything as it loads, so the others' order doesn't matter.
PAGE_SCRIPTS = $(filter-out %/main.js,$(call sources_in,$(PAGE_DIR),*.js)) $(PAGE_DIR)/main.js

$(PAGE_BUILD)/styles: $(PAGE_STYLES)
	@mkdir -p $(@D)
	cat $^ > $@

# A file that is opened from disk can't import others, so the modules become one.
$(PAGE_BUILD)/scripts: $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	sed -e '/^import .*;$$/d' -e '/^import /,/;$$/d' $^ > $@

$(PAGE_BUILD)/libraries: .make/page.mk $(wildcard $(D3_SCRIPTS)) | $(BUILD)/checked/build
	@mkdir -p $(@D)
	sed '/^\/\/# sourceMappingURL=/d' $(D3_SCRIPTS) > $@

$(PAGE_BUILD)/notices: $(PAGE_BUILD)/libraries
	sed -e 's/&/\&amp;/g' -e 's/</\&lt;/g' -e 's/^Format: .*/\n&/' \
	  $(D3_MODULES:%=$(PACKAGE_DOCS_DIR)/node-%/copyright) > $@

# Each line of page.html that names a part is replaced by it. The data goes in when a report is written.
PAGE_PARTS = styles libraries scripts notices
$(BUILD)/generated/page_template.inc: $(PAGE_DIR)/page.html $(PAGE_PARTS:%=$(PAGE_BUILD)/%)
	sed -e '1s/^/constexpr std::string_view page_before_data = R"memlog(/' \
	  -e 's/^ *@data@$$/)memlog";\nconstexpr std::string_view page_after_data = R"memlog(/' \
	  -e '$$s/$$/\n)memlog";/' \
	  $(foreach part,$(PAGE_PARTS),-e '/^ *@$(part)@$$/{r $(PAGE_BUILD)/$(part)' -e 'd;}') $< > $@

$(BUILD)/obj/analysis/output/html.o: $(BUILD)/generated/page_template.inc

$(PAGE_TESTS)/node_modules/.package-lock.json: $(PAGE_TESTS)/package-lock.json
	cd $(PAGE_TESTS) && npm ci --ignore-scripts

# The tests of the chrome export open it with DevTools' trace engine.
slow-test-products: $(PAGE_TESTS)/node_modules/.package-lock.json

.PHONY: test-page lint-page
test-page: $(PAGE_TESTS)/node_modules/.package-lock.json $(BUILD)/libmemlog.so $(BUILD)/memlog-report
	MEMLOG_BUILD_DIR='$(abspath $(BUILD))' node --test-reporter=tap $(PAGE_TESTS)/page_test.js

PAGE_TOOLS = $(PAGE_TESTS)/node_modules/.bin
lint-page: $(PAGE_TESTS)/node_modules/.package-lock.json
	$(PAGE_TOOLS)/prettier --print-width 110 --check '$(PAGE_DIR)/*.{js,css}' '$(PAGE_TESTS)/*.js'
	$(PAGE_TOOLS)/eslint --config $(PAGE_TESTS)/eslint.config.js --max-warnings 0 $(PAGE_DIR) $(PAGE_TESTS)
	$(PAGE_TOOLS)/tsc --project $(PAGE_TESTS)
