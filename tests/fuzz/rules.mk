# SPDX-License-Identifier: MIT
# The fuzz targets: under a seeded mutator for the tests, and under libFuzzer for `make fuzz`.

CHECK_TARGETS += $(BUILD)/unit/mutate
lint-clang-tidy: $(patsubst %.c,$(BUILD)/lint/%.tidy,$(wildcard tests/fuzz/*.c))

$(BUILD)/unit/mutate: $(call objects,unit,$(wildcard tests/fuzz/*.c)) $(BUILD)/unit/tested.a
	$(call step,LINK)
	$(Q)$(CC) $(SANITIZERS) $(LDFLAGS) $^ $(call libraries,host) -o $@

FUZZ_TARGETS ?= qbdt log x64dbg meta symbols loc place image gdb
FUZZ_SECONDS ?= 60
FUZZ_CC := $(CLANG) $(SANITIZERS) -fsanitize=fuzzer

.PHONY: fuzz fuzz-packages

fuzz-packages: packages
	$(Q)scripts/packages.sh libclang-rt-dev

$(eval $(call compile_rule,unit/fuzz,host,$(FUZZ_CC)))
FUZZ_OBJECTS := $(call objects,unit/fuzz,$(FORMAT_SOURCES) $(USER_SOURCES))
$(FUZZ_OBJECTS): | fuzz-packages

$(BUILD)/unit/fuzz/tested.a: $(FUZZ_OBJECTS)
$(BUILD)/unit/fuzz/fuzzer: $(BUILD)/unit/fuzz/tests/fuzz/targets.o $(BUILD)/unit/fuzz/tested.a
	$(call step,LINK)
	$(Q)$(FUZZ_CC) $(LDFLAGS) $^ $(call libraries,host) -o $@

fuzz: $(FUZZ_TARGETS:%=fuzz-%) ## fuzz each parser for FUZZ_SECONDS

fuzz-%: $(BUILD)/unit/fuzz/fuzzer $(BUILD)/tiptoe
	$(Q)TIPTOE_BUILD=$(BUILD) PYTHONPATH=tests \
		/usr/bin/python3 -B tests/fuzz/seeds.py $* $(<D)/$*
	$(Q)cd $(<D)/$* && FUZZ_TARGET=$* ../fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-rss_limit_mb=1024 -verbosity=0 -print_funcs=0 -print_final_stats=1 corpus
