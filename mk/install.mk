# SPDX-License-Identifier: MIT
# What leaves the checkout: an installation, Debian's packages, the Android bundle and the archive.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
# The program finds its guests beside itself, so bin/ has only a link to it.
HOME_DIR = $(PREFIX)/lib/tiptoe
SOURCE_DIR = $(PREFIX)/src/tiptoe-$(VERSION)
# Debian's Python looks here under /usr, and in a directory of its version under /usr/local.
PYTHON_VERSION = $(shell python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null)
PYTHON_DIR ?= $(PREFIX)/lib/python$(or $(if $(filter-out /usr,$(PREFIX)),$(PYTHON_VERSION)),3)/dist-packages
DOC_DIR = $(PREFIX)/share/doc/tiptoe
INSTALL_GUESTS ?= $(USUAL_GUESTS)

# $(call at,PATH) is where PATH is installed, quoted for the shell.
at = '$(subst ','\'',$(DESTDIR)$1)'
# $(call put,MODE,FILES,DIRECTORY)
put = install -D -m $1 -t $(call at,$3) $2
# $(call fill,TEMPLATE,PATH)
fill = scripts/fill.sh $1 $(call at,$2) VERSION=$(VERSION) 'PREFIX=$(PREFIX)' 'LIBDIR=$(LIBDIR)'

.PHONY: install install-host install-guests uninstall man deb android dist deb-packages

man: $(BUILD)/man/tiptoe.1

$(BUILD)/man/tiptoe.1: $(BUILD)/tiptoe scripts/man.sh packaging/tiptoe.h2m
	$(call step,MAN)
	$(Q)scripts/man.sh $< $(@D)

# $(call from_python,PATH)
from_python = $$(realpath -sm --relative-to=$(call at,$(PYTHON_DIR)/tiptoe) $(call at,$1))
# $(call install_guest,ARCH,KERNEL)
install_guest = $(call put,644,$(addprefix $(BUILD)/$1/kernels/$2/,image initramfs),$(HOME_DIR)/$1/kernels/$2)
# $(call install_root,ARCH)
install_root = $(call put,644,$(BUILD)/$1/root.img,$(HOME_DIR)/$1) && \
	$(call put,755,$(BUILD)/$1/init $(BUILD)/$1/tiptoe,$(HOME_DIR)/$1)
# $(call install_library,NAME)
install_library = $(call put,644,$(BUILD)/$1.so.0,$(LIBDIR)) && \
	ln -sf $1.so.0 $(call at,$(LIBDIR)/$1.so) && \
	$(call fill,packaging/$1.pc.in,$(LIBDIR)/pkgconfig/$1.pc)

install: install-host $(if $(INSTALL_GUESTS),install-guests) ## install under PREFIX, and DESTDIR if that is set

install-host: host man ## the same without the guests, and so without --vm
	$(Q)$(call put,755,$(BUILD)/tiptoe,$(HOME_DIR))
	$(Q)install -d $(call at,$(PREFIX)/bin)
	$(Q)ln -sf ../lib/tiptoe/tiptoe $(call at,$(PREFIX)/bin/tiptoe)
	$(Q)$(call install_library,libqbdt)
	$(Q)$(call install_library,libtiptoe)
	$(Q)$(call put,644,$(BUILD)/libqbdt.a,$(LIBDIR))
	$(Q)$(call put,644,format/include/qbdt.h user/libtiptoe/tiptoe.h,$(PREFIX)/include)
	$(Q)$(call put,644,$(PYTHON_FILES),$(PYTHON_DIR)/tiptoe)
	$(Q)scripts/fill.sh python/tiptoe/_paths.py $(call at,$(PYTHON_DIR)/tiptoe/_paths.py) \
		"LIBDIR=$(call from_python,$(LIBDIR))" "HOME_DIR=$(call from_python,$(HOME_DIR))"
	$(Q)$(call put,644,$(BUILD)/man/*.1,$(PREFIX)/share/man/man1)
	$(Q)$(call fill,packaging/libtiptoe.3.in,$(PREFIX)/share/man/man3/libtiptoe.3)
	$(Q)$(call fill,packaging/completion.bash,$(PREFIX)/share/bash-completion/completions/tiptoe)
	$(Q)$(call fill,packaging/tiptoe@.service.in,$(PREFIX)/lib/systemd/system/tiptoe@.service)
	$(Q)$(call put,644,README.md CHANGELOG.md,$(DOC_DIR))
	$(Q)$(call put,644,examples/*.c examples/*.py,$(DOC_DIR)/examples)
	$(Q)rm -rf $(call at,$(SOURCE_DIR)/isa) $(call at,$(SOURCE_DIR)/kmod)
	$(Q)$(foreach file,$(shell find docs -type f),install -D -m 644 $(file) $(call at,$(DOC_DIR)/$(file)) &&) true
	$(Q)$(foreach dir,$(shell find isa kmod -type d),$(call put,644,$(dir)/*.[ch],$(SOURCE_DIR)/$(dir)) &&) true
	$(Q)$(call put,644,Kbuild,$(SOURCE_DIR))
	$(Q)$(call fill,packaging/dkms.conf.in,$(SOURCE_DIR)/dkms.conf)
	$(Q)$(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || /sbin/ldconfig)
	@echo Installed $(call at,$(PREFIX)/bin/tiptoe)

install-guests: $(INSTALL_GUESTS:%=guest-%)
	$(Q)$(foreach guest,$(INSTALL_GUESTS),\
		$(call install_guest,$(call arch_of,$(guest)),$(call kernel_of,$(guest))) &&) true
	$(Q)$(foreach arch,$(sort $(foreach guest,$(INSTALL_GUESTS),$(call arch_of,$(guest)))),\
		$(call install_root,$(arch)) &&) true
	$(Q)$(call put,755,$(patsubst %,scripts/%.sh,initramfs kernel-tree module),$(SOURCE_DIR)/scripts)
	$(Q)$(call put,644,scripts/lib.sh scripts/guest*.config,$(SOURCE_DIR)/scripts)
	$(Q)ln -sf ../../src/tiptoe-$(VERSION)/scripts/kernel-tree.sh $(call at,$(HOME_DIR)/kernel-tree)

uninstall: ## remove what install put there
	$(Q)rm -rf $(call at,$(HOME_DIR)) $(call at,$(SOURCE_DIR)) $(call at,$(DOC_DIR)) \
		$(call at,$(PYTHON_DIR)/tiptoe)
	$(Q)rm -f $(foreach file,bin/tiptoe include/qbdt.h include/tiptoe.h share/man/man1/tiptoe.1 \
		share/man/man3/libtiptoe.3 share/bash-completion/completions/tiptoe \
		lib/systemd/system/tiptoe@.service,$(call at,$(PREFIX)/$(file))) \
		$(call at,$(PREFIX)/share/man/man1)/tiptoe-*.1 $(call at,$(LIBDIR)/libqbdt.a) \
		$(foreach file,$(foreach name,libqbdt libtiptoe,$(name).so $(name).so.0 pkgconfig/$(name).pc),\
			$(call at,$(LIBDIR)/$(file)))

deb-packages: packages | $(if $(filter test%,$(MAKECMDGOALS)),test-packages)
	$(Q)scripts/packages.sh build-essential debhelper dh-dkms lintian

deb: deb-packages capstone ## build Debian's packages in build/deb
	$(Q)rm -rf $(BUILD)/deb/guests
	$(Q)$(MAKE) install-guests DESTDIR=$(BUILD)/deb/guests PREFIX=/usr \
		INSTALL_GUESTS='$(foreach arch,$(ARCHES),$(call guest_of,$(arch),$(DEFAULT_KERNEL)))'
	$(Q)PKG_CONFIG_PATH=$${PKG_CONFIG_PATH:+$$PKG_CONFIG_PATH:}$(abspath $(BUILD)/host) scripts/deb.sh $(BUILD)/deb

ANDROID_BUNDLE := $(BUILD)/tiptoe-$(VERSION)-android.tar.gz
android: $(ANDROID_BUNDLE) ## pack the static arm64 program with the module's source

$(ANDROID_BUNDLE): $(BUILD)/android/tiptoe $(MODULE_SOURCES) scripts/android.sh docs/guides/android.md \
		$(wildcard packaging/android/*) scripts/lib.sh scripts/module.sh
	$(call step,PACK)
	$(Q)scripts/android.sh $@ $<

dist: ## pack the last commit as build/tiptoe-VERSION.tar.gz
	@mkdir -p $(BUILD)
	$(Q)git archive --prefix=tiptoe-$(VERSION)/ -o $(BUILD)/tiptoe-$(VERSION).tar.gz HEAD
	@echo 'Built $(BUILD)/tiptoe-$(VERSION).tar.gz'
