# SPDX-License-Identifier: MIT
# Sources are found by wildcard, so a new file needs no change here. docs/internals/testing.md has the rules.

BUILD ?= build
override BUILD := $(patsubst %/,%,$(BUILD))
DEPS := $(BUILD)/deps
# A fresh machine has no compiler until its packages are installed.
HOST_ARCH := $(shell { $(CC) -dumpmachine || uname -m; } 2>/dev/null | \
	sed 's/-.*//; s/x86_64/amd64/; s/aarch64/arm64/')
export PATH := $(PATH):/usr/sbin

# These goals use only what the machine has. All others first install and fetch what they lack.
OFFLINE_GOALS := host man module install-host uninstall dist clean help
FETCHES := $(filter-out $(OFFLINE_GOALS),$(or $(MAKECMDGOALS),all))
# A newer compiler's warning must not stop anyone's build but ours.
WERROR ?= $(if $(filter check lint% test%,$(MAKECMDGOALS)),-Werror)

# The guests' architectures, and what Debian, its compilers and the kernel call them.
ARCHES := arm64 x86_64
DEBIAN_arm64 := arm64
DEBIAN_x86_64 := amd64
TRIPLET_arm64 := aarch64-linux-gnu
TRIPLET_x86_64 := x86_64-linux-gnu
LINUX_arm64 := arm64
LINUX_x86_64 := x86

MAKEFLAGS += --jobs=$(shell nproc) --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
ifneq ($(filter clean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

# $(call step,LABEL) starts a recipe: it names the target and makes its directory.
Q := $(if $(V),,@)
step = @printf '  %-7s %s\n' $1 $@; mkdir -p $(@D)

.PHONY: all packages demo bench clean help FORCE

all: host guests ## build build/tiptoe and its guests

PACKAGES := bpftool clang cpio debian-archive-keyring erofs-utils gcc graphviz help2man kmod \
	libbpf-dev libc6-dev pkgconf \
	libelf-dev libiberty-dev libjansson-dev libminizip-dev libncurses-dev libutf8proc-dev libzstd-dev \
	qemu-user xz-utils zstd \
	$(if $(filter arm64,$(HOST_ARCH)),,gcc-aarch64-linux-gnu libc6-dev-arm64-cross) \
	$(if $(filter amd64,$(HOST_ARCH)),libzydis-dev,gcc-x86-64-linux-gnu libc6-dev-amd64-cross)

packages: ## install what the build needs, on Debian
	$(Q)scripts/packages.sh $(PACKAGES)

# $(call fetched,NAME,SCRIPT,ARGUMENTS): SCRIPT makes $(DEPS)/NAME a link into the cache. The cache
# is older than the checkout and can be deleted at any time, hence the stamp and the check.
define fetched
$(DEPS)/$1.stamp: scripts/$2 $(if $(wildcard $(DEPS)/$1/*),,FORCE) | packages
	$(Q)scripts/$2 $(DEPS)/$1 $3
	@touch $$@
endef

include mk/programs.mk mk/guests.mk mk/install.mk mk/tests.mk mk/lint.mk

demo: host guest-$(DEFAULT_KERNEL) ## record a real program in a guest and show the trace
	$(Q)scripts/demo.sh $(BUILD)

BENCH_ARCHES ?= $(ARCHES)
bench: $(foreach arch,$(BENCH_ARCHES),programs-$(arch) guest-$(call guest_of,$(arch),$(DEFAULT_KERNEL)))
bench: host ## compare tiptoe's speed with ptrace and Valgrind
	$(Q)scripts/bench.sh $(BUILD) '$(BENCH_ARCHES)' $(VM_OPTIONS)

clean: ## remove what was built, but keep the cache of downloads
	$(Q)rm -rf $(addprefix $(BUILD)/,$(ARCHES) android deb demo deps host kernel-tree kmod libqbdt.a \
		lint man python qemu tiptoe unit) $(SHARED_LIBRARIES) $(BUILD)/tiptoe-*.tar.gz
	$(Q)rmdir $(BUILD) 2>/dev/null || true

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.* ## /\1\t/p' Makefile mk/*.mk | expand -t 12
	@echo
	@echo 'BUILD=DIR builds elsewhere, V=1 shows the commands, K=PATTERN picks tests by name.'

-include $(shell find $(BUILD) \( -path $(BUILD)/kmod -o -path $(BUILD)/deb \) -prune -o -name '*.d' -print 2>/dev/null)
