# SPDX-License-Identifier: MIT
# tiptoe and its libraries, in flavours with an object directory each: host, arm64 and x86_64 (for
# guests), android, and unit (sanitized, for unit tests).

ARM64_CC ?= aarch64-linux-gnu-gcc
X86_64_CC ?= x86_64-linux-gnu-gcc
CC_arm64 = $(ARM64_CC)
CC_x86_64 = $(X86_64_CC)
CLANG ?= clang
BPFTOOL ?= bpftool
CFLAGS ?= -O2 -g

QBDT_SOURCES := $(wildcard format/*.c)
FORMAT_SOURCES := $(QBDT_SOURCES) $(wildcard format/log/*.c isa/*/*.c)
INIT_SOURCES := $(wildcard user/vm/guest/*.c)
X86_SOURCES := $(wildcard user/record/sources/x86/*.c)
SOURCES_x86_64 := $(filter-out $(INIT_SOURCES),$(sort $(shell find user -name '*.c')))
SOURCES_arm64 := $(filter-out $(X86_SOURCES),$(SOURCES_x86_64))
SOURCES_host := $(SOURCES_$(if $(filter amd64,$(HOST_ARCH)),x86_64,arm64))
USER_SOURCES := $(SOURCES_host)
BPF_SOURCES := $(wildcard bpf/*.bpf.c)

VERSION := $(shell sed -n 's/.*TIPTOE_VERSION "\(.*\)"/\1/p' user/util/version.h)
SHARED_LIBRARIES := $(BUILD)/libqbdt.so.0 $(BUILD)/libtiptoe.so.0

COMMON_FLAGS := -std=gnu17 -D_GNU_SOURCE -pthread -Wall -Wextra $(WERROR)
GUEST_LIBRARY_PACKAGES := libbpf-dev libelf-dev libiberty-dev libjansson-dev libminizip-dev \
	libncurses-dev libutf8proc-dev libzstd-dev zlib1g-dev

.PHONY: capstone
capstone: $(BUILD)/host/cflags ## fetch Capstone 5 from Debian 13, unless the machine has it

$(BUILD)/host/cflags: FORCE | $(if $(FETCHES),packages)
	$(Q)scripts/host-libraries.sh $(@D) $(if $(FETCHES),$(DEPS)/libraries-host $(HOST_ARCH))

$(eval $(call fetched,libraries-arm64,libraries.sh,arm64 $(GUEST_LIBRARY_PACKAGES)))
$(eval $(call fetched,libraries-x86_64,libraries.sh,amd64 $(GUEST_LIBRARY_PACKAGES) \
	libzycore-dev libzydis-dev))

# These take a flavour, or the machine that it runs on: host, arm64 or x86_64.
objects = $(patsubst %.c,$(BUILD)/$1/%.o,$2)
skeletons = $(patsubst bpf/%.bpf.c,$(BUILD)/$1/bpf/%.skel.h,$(BPF_SOURCES))
library_stamp = $(if $(filter host,$1),$(BUILD)/host/cflags,$(DEPS)/libraries-$1.stamp)
library_includes = $(if $(filter host,$1),@$(BUILD)/host/cflags -idirafter /usr/include/libiberty,\
	-isystem $(DEPS)/libraries-$1/include -idirafter $(DEPS)/libraries-$1/include/libiberty)
includes = -I. -Iuser -Iformat/include -Ikmod -isystem $(BUILD)/$1/bpf $(library_includes)
libraries = $(if $(filter host,$1),@$(BUILD)/host/libs,-L$(DEPS)/libraries-$1/lib -lcapstone -lbpf -lelf \
	-lminizip -lz -lzstd -ljansson -lncursesw -ltinfo -lutf8proc) -liberty -lresolv -lm -pthread $(ZYDIS_$1)
# Debian has no static Zydis. A guest's tiptoe is linked with the copy that its root has.
ZYDIS_host := $(if $(filter amd64,$(HOST_ARCH)),-lZydis)
ZYDIS_x86_64 := $(DEPS)/root-x86_64/libZydis.so

LINUX_host := $(patsubst amd64,x86,$(HOST_ARCH))
bpf_flags = -target bpf -O2 -g -Wall $(WERROR) -D__TARGET_ARCH_$(LINUX_$1) -Ikmod \
	$(library_includes) $(addprefix -idirafter ,$(UAPI_$1))
UAPI_host = /usr/include/$(shell $(CC) -print-multiarch)
$(foreach arch,$(ARCHES),\
	$(eval UAPI_$(arch) := /usr/$(TRIPLET_$(arch))/include /usr/include/$(TRIPLET_$(arch))))

# $(call compile_rule,FLAVOUR,MACHINE,COMPILER)
# -MD, not -MMD: skeletons count as system headers, so that their warnings are not ours.
define compile_rule
$(BUILD)/$1/%.o: %.c mk/programs.mk $(call library_stamp,$2)
	$$(call step,CC)
	$(Q)$3 $(COMMON_FLAGS) $(call includes,$2) $$(CPPFLAGS) $$(CFLAGS) -MD -MP -c $$< -o $$@

$(call objects,$1,$(filter user/record/% user/cli/cmd_record.c,$(SOURCES_$2))): \
	| $(call skeletons,$2)
$(call objects,$1,user/gdb/launcher.c): user/gdb/replay.py
endef

# $(call bpf_rules,MACHINE)
# clang-tidy does not know that libbpf frees a skeleton, and would report a leak in each.
define bpf_rules
$(BUILD)/$1/bpf/%.skel.h: bpf/%.bpf.c mk/programs.mk $(library_stamp)
	$$(call step,BPF)
	$(Q)$(CLANG) $$(call bpf_flags,$1) -MMD -MP -MT $$@ -c $$< -o $$(@D)/$$*.bpf.o
	$(Q)$(BPFTOOL) gen object $$(@D)/$$*.linked.o $$(@D)/$$*.bpf.o
	$(Q)$(BPFTOOL) gen skeleton $$(@D)/$$*.linked.o name $$*_bpf >$$@
	$(Q)sed -i -e '1i /* NOLINTBEGIN */' -e '$$$$a /* NOLINTEND */' $$@
endef

$(eval $(call compile_rule,host,host,$(CC) -fPIC -fno-semantic-interposition))
# Under emulation, calls and the vector unit are expensive.
GUEST_CC_arm64 := $(CC_arm64) -flto=auto -march=armv8-a+nosimd
GUEST_CC_x86_64 := $(CC_x86_64) -flto=auto -fno-tree-vectorize
$(foreach arch,$(ARCHES),$(eval $(call compile_rule,$(arch),$(arch),$(GUEST_CC_$(arch)))))
GUEST_CC_android := $(CC_arm64) -flto=auto
$(eval $(call compile_rule,android,arm64,$(GUEST_CC_android)))
$(foreach machine,host $(ARCHES),$(eval $(call bpf_rules,$(machine))))

.PHONY: host
PYTHON_FILES := $(wildcard python/tiptoe/*.py) python/tiptoe/py.typed
host: $(BUILD)/tiptoe $(BUILD)/libqbdt.a $(SHARED_LIBRARIES) $(PYTHON_FILES:%=$(BUILD)/%) ## build only the program and the libraries

$(BUILD)/python/%: python/%
	$(Q)scripts/fill.sh $< $@ LIBDIR=../.. HOME_DIR=../..

$(BUILD)/%.a:
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/libqbdt.a: $(call objects,host,$(QBDT_SOURCES))

# All but the command line. libtiptoe takes from it what its own functions need.
$(BUILD)/host/core.a: $(call objects,host,$(filter-out user/cli/%,$(USER_SOURCES)) $(FORMAT_SOURCES))

$(BUILD)/tiptoe: $(call objects,host,$(filter user/cli/%,$(USER_SOURCES))) $(BUILD)/host/core.a
	$(call step,LINK)
	$(Q)$(CC) $(LDFLAGS) $^ $(call libraries,host) -o $@

$(BUILD)/libqbdt.so.0: format/libqbdt.map $(call objects,host,$(QBDT_SOURCES))
$(BUILD)/libtiptoe.so.0: user/libtiptoe/libtiptoe.map \
	$(call objects,host,$(wildcard user/libtiptoe/*.c)) $(BUILD)/host/core.a

# Bound at once, or the loader would run in between a trigger's arming and the caller's own code.
$(SHARED_LIBRARIES):
	$(call step,LINK)
	$(Q)$(CC) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,defs,-z,now,--as-needed \
		-Wl,--version-script,$(filter %.map,$^) $(filter %.o,$^) $(filter %.a,$^) \
		$(call libraries,host) -o $@

# $(call guest_objects,ARCH)
define guest_objects
$(BUILD)/$1/tiptoe: $(call objects,$1,$(SOURCES_$1) $(FORMAT_SOURCES))
$(BUILD)/$1/init: $(call objects,$1,$(INIT_SOURCES) user/vm/channel.c \
	$(addprefix user/util/,alloc.c report.c text.c))
endef
$(foreach arch,$(ARCHES),$(eval $(call guest_objects,$(arch))))
$(BUILD)/android/tiptoe: $(call objects,android,$(SOURCES_arm64) $(FORMAT_SOURCES))

# Static programs start sooner. The x86-64 tiptoe shares only Zydis and the C library.
GUEST_LINK = -static $(filter-out $(ZYDIS_x86_64),$(call libraries,$(notdir $(@D))))
$(BUILD)/android/tiptoe: GUEST_LINK = -static $(call libraries,arm64)
$(BUILD)/x86_64/tiptoe: GUEST_LINK = -no-pie $(call libraries,x86_64)
$(BUILD)/x86_64/tiptoe: $(DEPS)/root-x86_64.stamp

# Static glibc warns of getpwnam() and its kin, but the guest has the very libraries that they need.
# Only those warnings are dropped: ld's --no-warnings would also let undefined symbols through.
$(ARCHES:%=$(BUILD)/%/tiptoe) $(ARCHES:%=$(BUILD)/%/init) $(BUILD)/android/tiptoe:
	$(call step,LINK)
	$(Q)$(GUEST_CC_$(notdir $(@D))) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(GUEST_LINK) -o $@ \
		2>$@.log || { cat $@.log >&2; exit 1; }
	$(Q)sed '/: in function /d; /in statically linked applications/d' $@.log >&2
