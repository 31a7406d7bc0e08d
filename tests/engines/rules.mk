# SPDX-License-Identifier: MIT
# The differential test of the vector handlers. It borrows the decoder's way to run an instruction.

VECTOR_TEST_SOURCES := $(wildcard tests/engines/vectors/*.c)

# switch.S comes first, or its data would be out of its reach.
TEST_TARGETS += $(BUILD)/arm64/engines/vectors
$(BUILD)/arm64/engines/vectors: $(addprefix tests/exact/differential/,switch.S cpu.c differential.h) \
		$(wildcard tests/engines/vectors/* isa/a64/a64*.h isa/a64/a64_vec*.c) \
		$(patsubst %,isa/a64/a64_%.c,atomic decode mops scalar simd sve) \
		tests/programs/arm64/vector_tables.h tests/engines/rules.mk | packages
	$(call step,CC)
	$(Q)$(ARM64_CC) $(COMMON_FLAGS) -O2 -g -I. -Ikmod -static-pie -fsanitize=undefined \
		-fsanitize-undefined-trap-on-error $(filter %.c %.S,$^) -o $@

VECTOR_TEST_TIDY := $(VECTOR_TEST_SOURCES:%.c=$(BUILD)/lint/%.tidy)
$(VECTOR_TEST_TIDY): TIDY_FLAGS = --target=aarch64-linux-gnu $(COMMON_FLAGS) -I. -Ikmod
lint-clang-tidy: $(VECTOR_TEST_TIDY)

# It is compiled together with the interpreter, whose decoder chooses its instructions.
$(BUILD)/arm64/programs/random_instructions: $(wildcard isa/a64/a64*.[ch]) \
	$(addprefix tests/programs/arm64/,random_instructions.h vector_tables.h)
