# SPDX-License-Identifier: MIT
# The programs whose traces are compared with QEMU's log, and the decoder's differential test.

TEST_PACKAGES += python3-pyelftools

EXACT := $(BUILD)/arm64/exact
EXACT_SOURCES := $(wildcard tests/exact/programs/*.c)
DIFFERENTIAL_SOURCES := $(wildcard tests/exact/differential/*.c)

# $(call exact_rule,LEVEL)
define exact_rule
TEST_TARGETS += $(EXACT_SOURCES:tests/exact/programs/%.c=$(EXACT)/%-$1)
$(EXACT)/%-$1: tests/exact/programs/%.c tests/exact/programs/start.S \
		$(wildcard tests/exact/programs/*.h) tests/exact/rules.mk | packages
	$$(call step,CC)
	$(Q)$(ARM64_CC) $(COMMON_FLAGS) -$1 $$(call program_flags,$$<) -ffreestanding -nostdlib \
		-static -fno-pie -fno-stack-protector $$(filter %.c %.S,$$^) -o $$@
endef
$(foreach level,O0 O3,$(eval $(call exact_rule,$(level))))

# Position-independent, so that it loads far from where stray 32-bit addresses land. switch.S comes
# first, or its data would be out of its reach.
TEST_TARGETS += $(EXACT)/differential
$(EXACT)/differential: $(wildcard tests/exact/differential/* kmod/arm64/a64*.h) $(PURE_SOURCES) \
		tests/exact/rules.mk | packages
	$(call step,CC)
	$(Q)$(ARM64_CC) $(COMMON_FLAGS) -O2 -g -Ikmod -static-pie $(filter %.S,$^) $(filter %.c,$^) -o $@

EXACT_TIDY := $(patsubst %.c,$(BUILD)/lint/%.tidy,$(EXACT_SOURCES) $(DIFFERENTIAL_SOURCES))
$(EXACT_TIDY): TIDY_FLAGS = --target=aarch64-linux-gnu $(COMMON_FLAGS) -Ikmod \
	$(call program_flags,$<)
lint-clang-tidy: $(EXACT_TIDY)
