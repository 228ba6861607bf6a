# The HTML report's template, built from analysis/page/ and Debian's D3, and its tests and linters.
PAGE_DIR = analysis/page
PAGE_TESTS = tests/page
PAGE_BUILD = $(BUILD)/generated/page

NODE_MODULES_DIR ?= /usr/share/nodejs
PACKAGE_DOCS_DIR ?= /usr/share/doc
ESBUILD ?= esbuild
# Those that page/d3.js takes, and those that they use in turn: the page carries their notices.
D3_MODULES = $(addprefix d3-,array axis brush collection color dispatch drag ease format interpolate path scale \
  selection shape time time-format timer transition)

$(PAGE_BUILD)/notices.txt: .make/page.mk | $(BUILD)/checked/build
	@mkdir -p $(@D)
	for module in $(D3_MODULES); do cat $(PACKAGE_DOCS_DIR)/node-$$module/copyright && echo || exit; done >$@

# A file that is opened from disk can't import others, so each kind becomes one.
PAGE_BUNDLES = $(PAGE_BUILD)/main.css $(PAGE_BUILD)/main.js
$(PAGE_BUNDLES): $(PAGE_BUILD)/%: $(wildcard $(PAGE_DIR)/*.css $(PAGE_DIR)/*.js) $(PAGE_BUILD)/notices.txt
	NODE_PATH='$(NODE_MODULES_DIR):$(abspath $(PAGE_BUILD))' $(ESBUILD) $(PAGE_DIR)/$* --bundle --minify \
	  --format=esm --main-fields=module,main --target=es2022 --log-level=warning --outfile=$@

# page.html, main.css and main.js become the strings page_html, main_css and main_js.
$(BUILD)/generated/page_template.inc: $(PAGE_DIR)/page.html $(PAGE_BUNDLES)
	for file in $^; do \
	  printf 'constexpr std::string_view %s = R"memlog(' "$$(basename $$file | tr . _)" && \
	  cat $$file && echo ')memlog";' || exit; \
	done >$@

$(BUILD)/obj/analysis/output/html.o: $(BUILD)/generated/page_template.inc

$(PAGE_TESTS)/node_modules/.package-lock.json: $(PAGE_TESTS)/package-lock.json
	cd $(PAGE_TESTS) && npm ci --ignore-scripts

# The tests of the chrome export open it with DevTools' trace engine.
slow-test-products: $(PAGE_TESTS)/node_modules/.package-lock.json

.PHONY: test-page lint-page
test-page: $(PAGE_TESTS)/node_modules/.package-lock.json $(BUILD)/libmemlog.so $(BUILD)/memlog-report
	status=0; for file in $(PAGE_TESTS)/*_test.js; do \
	  MEMLOG_BUILD_DIR='$(abspath $(BUILD))' node --test-reporter=tap $$file || status=1; \
	done; exit $$status

PAGE_TOOLS = $(PAGE_TESTS)/node_modules/.bin
lint-page: $(PAGE_TESTS)/node_modules/.package-lock.json
	$(PAGE_TOOLS)/prettier --print-width 110 --check '$(PAGE_DIR)/*.{js,css}' '$(PAGE_TESTS)/*.js'
	$(PAGE_TOOLS)/eslint --config $(PAGE_TESTS)/eslint.config.js --max-warnings 0 $(PAGE_DIR) $(PAGE_TESTS)
	$(PAGE_TOOLS)/tsc --project $(PAGE_TESTS)
