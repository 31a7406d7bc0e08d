# SPDX-License-Identifier: MIT
# The programs whose traces are compared with QEMU's log.

TEST_PACKAGES += python3-pyelftools

# These take an architecture. A program in a subdirectory of that name is built for it alone.
exact_dirs = tests/engines/exact/$1 tests/engines/exact
exact_sources = $(wildcard $(addsuffix /*.c,$(call exact_dirs,$1)))

# $(call exact_rule,ARCH,DIRECTORY,LEVEL)
define exact_rule
TEST_TARGETS += $(patsubst $2/%.c,$(BUILD)/$1/exact/%-$3,$(wildcard $2/*.c))
$(BUILD)/$1/exact/%-$3: tests/engines/exact/$1/start.S $2/%.c \
		$(wildcard tests/engines/exact/*.h tests/include/*) tests/engines/rules.mk | packages
	$$(call step,CC)
	$(Q)$(CC_$1) $(COMMON_FLAGS) -$3 $$(call program_flags,$2/$$*.c,$1) -I. -Itests/engines/exact \
		-ffreestanding -nostdlib -static -fno-pie -fno-stack-protector \
		$$(filter %.c %.S,$$^) -o $$@
endef
$(foreach arch,$(ARCHES),$(foreach dir,$(call exact_dirs,$(arch)),$(foreach level,O0 O3,\
	$(eval $(call exact_rule,$(arch),$(dir),$(level))))))

# It is compiled together with the interpreter, whose decoder chooses its instructions.
$(BUILD)/arm64/programs/random_instructions: $(wildcard isa/a64/* isa/common/* tests/include/*) \
	tests/programs/arm64/random_instructions.h

$(BUILD)/x86_64/programs/random_x64: $(wildcard isa/x86/* isa/common/* tests/include/*)

EXACT_TIDY := $(patsubst %.c,$(BUILD)/lint/%.tidy,\
	$(sort $(foreach arch,$(ARCHES),$(call exact_sources,$(arch)))))
$(EXACT_TIDY): TIDY_FLAGS = $(call tidy_program,$(tidy_arch)) -Itests/engines/exact
lint-clang-tidy: $(EXACT_TIDY)
