# SPDX-License-Identifier: MIT
# The linters. Each lint-NAME here is also a test, in tests/test_lint.py.

LINTERS := clang-format clang-tidy shellcheck flake8 sparse
SOURCE_DIRS := $(wildcard bench bpf format kmod scripts tests user)
sources = $(sort $(shell find $(SOURCE_DIRS) -name '$1'))

.PHONY: lint linters $(LINTERS:%=lint-%)

lint: $(LINTERS:%=lint-%) ## run the linters

linters:
	@echo $(LINTERS)

lint-clang-format: test-packages
	$(Q)clang-format --dry-run --Werror $(call sources,*.[ch]) $(call sources,*.cc)

lint-shellcheck: test-packages
	$(Q)shellcheck --external-sources $(call sources,*.sh) .ci/run

lint-flake8: test-packages
	$(Q)/usr/bin/python3 -B -m flake8 $(SOURCE_DIRS)

# Kernel code is sparse's job, but for the files that also build on the host.
TIDY_SOURCES := $(USER_SOURCES) $(INIT_SOURCES) $(FORMAT_SOURCES) $(PURE_SOURCES) $(BPF_SOURCES) \
	$(UNIT_SOURCES) $(UNIT_SUPPORT) $(PROGRAM_SOURCES)
TIDY_FLAGS = $(COMMON_FLAGS) $(call includes,host)
$(BPF_SOURCES:%.c=$(BUILD)/lint/%.tidy): TIDY_FLAGS = $(call bpf_flags,arm64)
$(PROGRAM_SOURCES:%.c=$(BUILD)/lint/%.tidy): TIDY_FLAGS = --target=aarch64-linux-gnu \
	$(COMMON_FLAGS) -Ikmod $(filter -march=% -D% -I% -ffreestanding,$(call program_flags,$<))

lint-clang-tidy: $(TIDY_SOURCES:%.c=$(BUILD)/lint/%.tidy)

$(BUILD)/lint/%.tidy: %.c .clang-tidy mk/lint.mk $(DEPS)/libraries-host.stamp \
		| test-packages $(call skeletons,host) $(call skeletons,arm64)
	$(call step,TIDY)
	$(Q)$(CLANG) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.tidy=.d) $<
	$(Q)clang-tidy --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	@touch $@

lint-sparse: $(BUILD)/lint/sparse

$(BUILD)/lint/sparse: $(BUILD)/kmod/$(DEFAULT_KERNEL)/tiptoe.ko mk/lint.mk | test-packages
	$(call step,SPARSE)
	+$(Q)$(call kbuild,$(DEFAULT_KERNEL),$(MODULE_ROOT),$(<D)) C=2 CF=-Wsparse-error
	$(Q)touch $@
