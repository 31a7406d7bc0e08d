# SPDX-License-Identifier: MIT
# tiptoe and libqbdt, in three flavours with an object directory each: host, arm64 (static, for
# guests) and unit (sanitized, for unit tests).

ARM64_CC ?= aarch64-linux-gnu-gcc
CLANG ?= clang
BPFTOOL ?= /usr/sbin/bpftool
CFLAGS ?= -O2 -g

FORMAT_SOURCES := $(wildcard format/*.c)
INIT_SOURCES := $(wildcard user/vm/guest/*.c)
USER_SOURCES := $(filter-out $(INIT_SOURCES),$(sort $(shell find user -name '*.c')))
BPF_SOURCES := $(wildcard bpf/*.bpf.c)

COMMON_FLAGS := -std=gnu17 -D_GNU_SOURCE -pthread -Wall -Wextra -Werror
LIBRARIES := -l:libcapstone.a -lbpf -lelf -lminizip -liberty -lz -lzstd -ljansson -lutf8proc -lm -pthread
ARM64_LIBRARY_PACKAGES := libbpf-dev libelf-dev libiberty-dev libjansson-dev libminizip-dev \
	libutf8proc-dev libzstd-dev zlib1g-dev

$(eval $(call fetched,libraries-host,libraries.sh,$(HOST_ARCH)))
$(eval $(call fetched,libraries-arm64,libraries.sh,arm64 $(ARM64_LIBRARY_PACKAGES)))

# These take a flavour, or the machine that it runs on: host or arm64.
objects = $(patsubst %.c,$(BUILD)/$1/%.o,$2)
skeletons = $(patsubst bpf/%.bpf.c,$(BUILD)/$1/bpf/%.skel.h,$(BPF_SOURCES))
includes = -Iuser -Iformat -Ikmod -isystem $(BUILD)/$1/bpf -isystem $(DEPS)/libraries-$1/include
libraries = -L$(DEPS)/libraries-$1/lib $(LIBRARIES)

BPF_ARCH_host := $(patsubst amd64,x86,$(HOST_ARCH))
BPF_ARCH_arm64 := arm64
bpf_flags = -target bpf -O2 -g -Wall -Werror -D__TARGET_ARCH_$(BPF_ARCH_$1) -Ikmod \
	-isystem $(DEPS)/libraries-$1/include $(addprefix -idirafter ,$(UAPI_$1))
UAPI_host = /usr/include/$(shell gcc -print-multiarch)
UAPI_arm64 := /usr/aarch64-linux-gnu/include /usr/include/aarch64-linux-gnu

# $(call compile_rule,FLAVOUR,MACHINE,COMPILER)
# -MD, not -MMD: skeletons count as system headers, so that their warnings are not ours.
define compile_rule
$(BUILD)/$1/%.o: %.c mk/programs.mk $(DEPS)/libraries-$2.stamp
	$$(call step,CC)
	$(Q)$3 $(COMMON_FLAGS) $(call includes,$2) $$(CPPFLAGS) $$(CFLAGS) -MD -MP -c $$< -o $$@

$(call objects,$1,$(filter user/record/% user/cli/cmd_record.c,$(USER_SOURCES))): \
	| $(call skeletons,$2)
endef

# $(call bpf_rules,MACHINE)
# clang-tidy does not know that libbpf frees a skeleton, and would report a leak in each.
define bpf_rules
$(BUILD)/$1/bpf/%.skel.h: bpf/%.bpf.c mk/programs.mk $(DEPS)/libraries-$1.stamp
	$$(call step,BPF)
	$(Q)$(CLANG) $$(call bpf_flags,$1) -MMD -MP -MT $$@ -c $$< -o $$(@D)/$$*.bpf.o
	$(Q)$(BPFTOOL) gen object $$(@D)/$$*.linked.o $$(@D)/$$*.bpf.o
	$(Q)$(BPFTOOL) gen skeleton $$(@D)/$$*.linked.o name $$*_bpf >$$@
	$(Q)sed -i -e '1i /* NOLINTBEGIN */' -e '$$$$a /* NOLINTEND */' $$@
endef

$(eval $(call compile_rule,host,host,$(CC)))
# Under emulation, calls and the vector unit's population count are dear.
GUEST_FLAGS := -flto=auto -march=armv8-a+nosimd
$(eval $(call compile_rule,arm64,arm64,$(ARM64_CC) $(GUEST_FLAGS)))
$(eval $(call bpf_rules,host))
$(eval $(call bpf_rules,arm64))

.PHONY: host
host: $(BUILD)/tiptoe $(BUILD)/libqbdt.a ## build only build/tiptoe and build/libqbdt.a

$(BUILD)/%.a:
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/libqbdt.a: $(call objects,host,$(FORMAT_SOURCES))

$(BUILD)/tiptoe: $(call objects,host,$(USER_SOURCES)) $(BUILD)/libqbdt.a
	$(call step,LINK)
	$(Q)$(CC) $(LDFLAGS) $^ $(call libraries,host) -o $@

$(BUILD)/arm64/tiptoe: $(call objects,arm64,$(USER_SOURCES) $(FORMAT_SOURCES))
$(BUILD)/arm64/init: $(call objects,arm64,$(INIT_SOURCES) user/vm/channel.c \
	$(addprefix user/common/,alloc.c report.c text.c))

# Static glibc warns of getpwnam() and its kin, but the guest has the very libraries that they need.
# Only those warnings are dropped: ld's --no-warnings would also let undefined symbols through.
$(BUILD)/arm64/tiptoe $(BUILD)/arm64/init:
	$(call step,LINK)
	$(Q)$(ARM64_CC) -static $(GUEST_FLAGS) $(CFLAGS) $(LDFLAGS) $^ $(call libraries,arm64) -o $@ \
		2>$@.log || { cat $@.log >&2; exit 1; }
	$(Q)sed '/: in function /d; /in statically linked applications/d' $@.log >&2
