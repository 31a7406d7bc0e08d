# SPDX-License-Identifier: MIT
# What the tests run, and the tests. A tests/*/rules.mk can add rules and append to CHECK_TARGETS,
# TEST_TARGETS, TEST_ALL_TARGETS and TEST_PACKAGES.

TEST_PACKAGES := clang-format clang-tidy flake8 gdb-multiarch libcmocka-dev python3-mypy python3-pytest \
	python3-pytest-xdist shellcheck sparse
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
PURE_SOURCES := $(wildcard isa/*/*.c)
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)

# These take an architecture. A program in a subdirectory of that name is built for it alone.
program_dirs = $(foreach dir,tests/programs bench,$(dir)/$1 $(dir))
program_sources = $(wildcard $(addsuffix /*.c,$(call program_dirs,$1)))
programs = $(patsubst %.c,$(BUILD)/$1/programs/%,$(notdir $(call program_sources,$1)))
program_includes = -I. -Ikmod $(addprefix -iquote ,$(call program_dirs,$1))

CHECK_TARGETS := host $(BUILD)/qemu $(UNIT_TESTS)
TEST_TARGETS := all programs
TEST_ALL_TARGETS := all-guests

$(eval $(call compile_rule,unit,host,$(CC) $(SANITIZERS)))
$(call objects,unit,$(UNIT_SOURCES) $(UNIT_SUPPORT)): | test-packages

$(BUILD)/unit/tested.a: $(call objects,unit,$(FORMAT_SOURCES) $(UNIT_SUPPORT) \
	$(filter-out user/cli/main.c,$(USER_SOURCES)))

$(UNIT_TESTS): $(BUILD)/unit/%: $(BUILD)/unit/tests/unit/%.o $(BUILD)/unit/tested.a
	$(call step,LINK)
	$(Q)$(CC) $(SANITIZERS) $(LDFLAGS) $^ -lcmocka $(call libraries,host) -o $@

# $(call program_flags,SOURCE[,ARCH]): "// build: FLAGS" and "// build ARCH: FLAGS" lines add to
# the usual ones.
program_flags = $(shell sed -n 's|^// build\( $2\)\?: ||p' $1)

# $(call program_rule,DIRECTORY,ARCH)
define program_rule
$(BUILD)/$2/programs/%: $1/%.c | packages
	$$(call step,CC)
	$(Q)$(CC_$2) $(COMMON_FLAGS) -O2 -g $(call program_includes,$2) -MMD -MP -MF $$@.d $$< \
		$$(call program_flags,$$<,$2) -o $$@
endef
$(foreach arch,$(ARCHES),$(eval programs-$(arch): $(call programs,$(arch))) \
	$(foreach dir,$(call program_dirs,$(arch)),$(eval $(call program_rule,$(dir),$(arch)))))

include $(wildcard tests/*/rules.mk)

.PHONY: programs $(ARCHES:%=programs-%)
.PHONY: test-packages test-build test-all-build check test test-all test-debug

programs: $(ARCHES:%=programs-%)

# One after the other, because two runs of apt cannot share its lists.
kernel-packages: | $(if $(filter test%,$(MAKECMDGOALS)),test-packages)

test-packages: packages
	$(Q)scripts/packages.sh $(TEST_PACKAGES)

test-build: test-packages $(CHECK_TARGETS) $(TEST_TARGETS) ## build what the tests need, to run pytest directly

test-all-build: test-build $(TEST_ALL_TARGETS)

PYTEST = TIPTOE_BUILD=$(BUILD) /usr/bin/python3 -B -m pytest $(if $(K),-k '$(K)') $(PYTEST_OPTIONS)
# Two at a time. tests/conftest.py keeps each guest's tests together.
IN_PARALLEL ?= --numprocesses 2 --dist loadgroup

CHECK_DIRS := analysis differential explore export fuzz gdb recover released symbols trace unit

check: test-packages $(CHECK_TARGETS) ## run the unit tests, and those on stored or crafted traces
	$(Q)$(PYTEST) $(IN_PARALLEL) --no-guest $(CHECK_DIRS:%=tests/%)

test: test-build ## run the linters, the unit tests and the guest tests
	$(Q)$(PYTEST) $(IN_PARALLEL)

test-all: test-all-build ## the same on every kernel and CPU, with the slow tests
	$(Q)$(PYTEST) $(IN_PARALLEL) --all

test-debug: test-all-build ## run the guest tests on the debug kernel
	$(Q)$(PYTEST) --guest debug/max
