# SPDX-License-Identifier: MIT
# The programs whose traces are compared with QEMU's log, and the decoder's differential test.

TEST_PACKAGES += python3-pyelftools

EXACT := $(BUILD)/arm64/exact
DIFFERENTIAL_SOURCES := $(wildcard tests/exact/differential/*.c)

# These take an architecture. A program in a subdirectory of that name is built for it alone.
exact_dirs = tests/exact/programs/$1 tests/exact/programs
exact_sources = $(wildcard $(addsuffix /*.c,$(call exact_dirs,$1)))

# $(call exact_rule,ARCH,DIRECTORY,LEVEL)
define exact_rule
TEST_TARGETS += $(patsubst $2/%.c,$(BUILD)/$1/exact/%-$3,$(wildcard $2/*.c))
$(BUILD)/$1/exact/%-$3: tests/exact/programs/$1/start.S $2/%.c \
		$(wildcard tests/exact/programs/*.h) tests/exact/rules.mk | packages
	$$(call step,CC)
	$(Q)$(CC_$1) $(COMMON_FLAGS) -$3 $$(call program_flags,$2/$$*.c,$1) -Itests/exact/programs \
		-ffreestanding -nostdlib -static -fno-pie -fno-stack-protector \
		$$(filter %.c %.S,$$^) -o $$@
endef
$(foreach arch,$(ARCHES),$(foreach dir,$(call exact_dirs,$(arch)),$(foreach level,O0 O3,\
	$(eval $(call exact_rule,$(arch),$(dir),$(level))))))

# Position-independent, so that it loads far from where stray 32-bit addresses land. switch.S comes
# first, or its data would be out of its reach.
TEST_TARGETS += $(EXACT)/differential
$(EXACT)/differential: $(wildcard tests/exact/differential/* isa/a64/a64*.h) $(PURE_SOURCES) \
		tests/exact/rules.mk | packages
	$(call step,CC)
	$(Q)$(ARM64_CC) $(COMMON_FLAGS) -O2 -g -I. -Ikmod -static-pie $(filter %.S,$^) $(filter %.c,$^) -o $@

EXACT_TIDY := $(patsubst %.c,$(BUILD)/lint/%.tidy,$(DIFFERENTIAL_SOURCES) \
	$(sort $(foreach arch,$(ARCHES),$(call exact_sources,$(arch)))))
$(EXACT_TIDY): TIDY_FLAGS = $(call tidy_program,$(tidy_arch)) -Itests/exact/programs
lint-clang-tidy: $(EXACT_TIDY)
