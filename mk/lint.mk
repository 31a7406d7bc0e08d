# SPDX-License-Identifier: MIT
# The linters. Each lint-NAME here is also a test, in tests/test_lint.py.

LINTERS := clang-format clang-tidy flake8 layers mypy shellcheck sparse
SOURCE_DIRS := $(wildcard bench bpf examples format isa kmod packaging python scripts tests user)
sources = $(sort $(shell find $(SOURCE_DIRS) -name '$1'))

.PHONY: lint linters $(LINTERS:%=lint-%)

lint: $(LINTERS:%=lint-%) ## run the linters

linters:
	@echo $(LINTERS)

lint-clang-format: test-packages
	$(Q)clang-format --dry-run --Werror $(call sources,*.[ch]) $(call sources,*.cc)

lint-shellcheck: test-packages
	$(Q)shellcheck --external-sources $(call sources,*.sh) .ci/run packaging/completion.bash

lint-flake8: test-packages
	$(Q)/usr/bin/python3 -B -m flake8 $(SOURCE_DIRS)

lint-mypy: test-packages
	$(Q)/usr/bin/python3 -B -m mypy --strict --cache-dir $(BUILD)/lint/mypy \
		--ignore-missing-imports --allow-subclassing-any $(wildcard scripts/*.py user/gdb/*.py) \
		examples/*.py python/tiptoe

lint-layers: $(foreach arch,$(ARCHES),$(BUILD)/kmod/$(call guest_of,$(arch),$(DEFAULT_KERNEL))/tiptoe.ko)
	$(Q)scripts/layers.py . $(^D)

# Kernel code is sparse's job, but for the files that also build on the host.
TIDY_SOURCES := $(SOURCES_x86_64) $(INIT_SOURCES) $(FORMAT_SOURCES) $(BPF_SOURCES) \
	$(UNIT_SOURCES) $(UNIT_SUPPORT) $(call program_sources,arm64) \
	$(wildcard tests/programs/x86_64/*.c bench/x86_64/*.c)
# What is built for both architectures is read a second time, as lint/PATH.x86_64.tidy.
TIDY_TWICE := $(BPF_SOURCES) $(wildcard tests/programs/*.c bench/*.c)

tidy_program = --target=$(TRIPLET_$1) $(COMMON_FLAGS) $(call program_includes,$1) \
	$(filter -march=% -mavx% -mxsave% -D% -I% -ffreestanding,$(call program_flags,$<,$1))
tidy_arch = $(if $(findstring x86_64,$(@:$(BUILD)/%=%)),x86_64,arm64)

TIDY_FLAGS = $(COMMON_FLAGS) $(call includes,host)
$(BUILD)/lint/bpf/%.tidy: TIDY_FLAGS = $(call bpf_flags,$(tidy_arch))
$(BUILD)/lint/tests/programs/%.tidy: TIDY_FLAGS = $(call tidy_program,$(tidy_arch))
$(BUILD)/lint/bench/%.tidy: TIDY_FLAGS = $(call tidy_program,$(tidy_arch))
$(BUILD)/lint/user/record/sources/x86/%.tidy: TIDY_FLAGS = --target=$(TRIPLET_x86_64) $(COMMON_FLAGS) \
	$(call includes,x86_64)

lint-clang-tidy: $(TIDY_SOURCES:%.c=$(BUILD)/lint/%.tidy) \
	$(TIDY_TWICE:%.c=$(BUILD)/lint/%.x86_64.tidy)

# $(call tidy_rule,SUFFIX)
define tidy_rule
$(BUILD)/lint/%$1: %.c .clang-tidy mk/lint.mk $(BUILD)/host/cflags \
		| test-packages $(foreach machine,host $(ARCHES),$(call skeletons,$(machine)))
	$$(call step,TIDY)
	$(Q)$(CLANG) $$(TIDY_FLAGS) -MM -MP -MT $$@ -MF $$(@:.tidy=.d) $$<
	$(Q)clang-tidy --quiet $$< -- $$(patsubst @%,$$$$(cat %),$$(TIDY_FLAGS)) -fno-caret-diagnostics
	@touch $$@
endef
$(foreach suffix,.tidy .x86_64.tidy,$(eval $(call tidy_rule,$(suffix))))

lint-sparse: $(foreach arch,$(ARCHES),$(BUILD)/lint/sparse-$(call guest_of,$(arch),$(DEFAULT_KERNEL)))

$(BUILD)/lint/sparse-%: $(BUILD)/kmod/%/tiptoe.ko mk/lint.mk | test-packages
	$(call step,SPARSE)
	+$(Q)$(call kbuild,$*,$(MODULE_ROOT),$(<D)) C=2 CF=-Wsparse-error
	$(Q)touch $@
