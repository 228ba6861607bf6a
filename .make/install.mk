# Installing, and the Debian package. LIBDIR is relative to PREFIX: lib, lib64 or lib/TRIPLET, which are the
# places where the launcher looks for the tracer.
.PHONY: install uninstall deb

PREFIX ?= /usr/local
LIBDIR ?= lib
VERSION := $(shell sed -n 's/.*version\[\] = "\(.*\)";/\1/p' src/text/version.h)
PACKAGE_SETTINGS = BUILD='$(BUILD)' VERSION='$(VERSION)' ANALYSIS_LIBS='$(ANALYSIS_LIBS)' \
  ANALYSIS_MODULES='$(ANALYSIS_MODULES)' ANALYSIS_OTHER_LIBS='$(ANALYSIS_OTHER_LIBS)'

install: all
install uninstall:
	@$(PACKAGE_SETTINGS) DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' LIBDIR='$(LIBDIR)' \
	  bash .make/package/install.sh $@

deb: all
	@$(PACKAGES) check deb
	@$(PACKAGE_SETTINGS) bash .make/package/deb.sh '$(or $(DEB_FOLDER),$(BUILD))'

# Code from every library that we include ends up in our files, if only inline code, and so does the page's.
EMBEDDED_PACKAGES = $(shell awk '$$1 == "build" && $$3 ~ /^</ { print $$2 }' .make/packages.txt) \
  $(D3_MODULES:%=node-%)

all: $(BUILD)/notices.txt

$(BUILD)/notices.txt: .make/package/notices.sh .make/packages.txt .make/page.mk | $(BUILD)/checked/build
	@bash $< $(EMBEDDED_PACKAGES) >$@
