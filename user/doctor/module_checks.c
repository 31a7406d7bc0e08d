// SPDX-License-Identifier: MIT
/* Whether the module is there, and if not, whether it can be built and loaded. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "doctor/doctor_checks.h"
#include "record/sources/source.h"
#include "util/alloc.h"

#define BUILD_AND_LOAD "make module && sudo insmod build/kmod/native/tiptoe.ko"
#define SIGN "sign it with the kernel's scripts/sign-file, and enrol the key with mokutil --import"

static void check_abi(struct diagnosis *diagnosis, int fd)
{
	struct tiptoe_version loaded;
	char *mismatch;

	if (ioctl(fd, TIPTOE_IOC_VERSION, &loaded)) {
		diagnosis_missing(diagnosis, STOPS_INSTRUCTIONS,
				  TIPTOE_DEVICE " is not its device: %m");
		diagnosis_fix(diagnosis,
			      "remove that file, then unload the module and load it again");
	} else if ((mismatch = source_abi_mismatch(fd, &loaded))) {
		diagnosis_missing(diagnosis, STOPS_INSTRUCTIONS, "the loaded one has %s", mismatch);
		free(mismatch);
		diagnosis_fix(diagnosis, "sudo rmmod tiptoe && " BUILD_AND_LOAD);
	} else {
		diagnosis_well(diagnosis, "loaded, with ABI %u.%u", loaded.major, loaded.minor);
	}
}

static void tell_of_no_node(struct diagnosis *diagnosis)
{
	char *minor = survey_file_value("/sys/class/misc/tiptoe/uevent", "MINOR=");

	diagnosis_missing(diagnosis, STOPS_INSTRUCTIONS, "loaded, but there is no " TIPTOE_DEVICE);
	diagnosis_fix(diagnosis, "sudo mknod -m 600 " TIPTOE_DEVICE " c 10 %s", minor ?: "MINOR");
	free(minor);
}

static void check_device(struct diagnosis *diagnosis, const struct survey *survey)
{
	int fd = open(TIPTOE_DEVICE, O_RDWR | O_CLOEXEC);

	if (fd >= 0) {
		check_abi(diagnosis, fd);
		close(fd);
	} else if (errno == ENOENT) {
		tell_of_no_node(diagnosis);
	} else if (!survey->is_admin) {
		diagnosis_note(diagnosis,
			       "loaded; only root can see whether it suits this program");
	} else {
		diagnosis_missing(diagnosis, STOPS_INSTRUCTIONS,
				  "cannot open " TIPTOE_DEVICE ": %m");
		diagnosis_fix(diagnosis,
			      "allow the device in this container, service or security policy");
	}
}

void check_module(struct diagnosis *diagnosis, const struct survey *survey)
{
	if (survey->module_is_loaded) {
		check_device(diagnosis, survey);
	} else if (survey_file_says("/proc/sys/kernel/modules_disabled", "", "1")) {
		diagnosis_missing(diagnosis, STOPS_INSTRUCTIONS,
				  "not loaded, and kernel.modules_disabled forbids it");
		diagnosis_fix(diagnosis, "reboot, and load it before that sysctl is set");
	} else if (survey->module_path) {
		diagnosis_well(diagnosis, "not loaded yet; 'tiptoe record' will load %s",
			       survey->module_path);
	} else {
		diagnosis_missing(diagnosis, STOPS_INSTRUCTIONS, "neither loaded nor installed");
		diagnosis_fix(diagnosis, "in tiptoe's source: " BUILD_AND_LOAD);
	}
}

/* Returns what is wrong with them, or NULL. */
static char *fault_of_headers(const char *directory, const char *release)
{
	char *header = xasprintf("%s/include/generated/utsrelease.h", directory);
	char *symbols = xasprintf("%s/Module.symvers", directory);
	char *theirs = survey_file_value(header, "#define UTS_RELEASE \""), *fault = NULL;

	if (theirs)
		theirs[strcspn(theirs, "\"")] = 0;
	if (!theirs)
		fault = xasprintf("there are none in %s", directory);
	else if (strcmp(theirs, release) != 0)
		fault = xasprintf("those in %s are for Linux %s", directory, theirs);
	else if (access(symbols, R_OK))
		fault = xasprintf("those in %s have no Module.symvers", directory);
	free(theirs);
	free(symbols);
	free(header);
	return fault;
}

void check_headers(struct diagnosis *diagnosis, const struct survey *survey)
{
	const char *release = survey->system.release;
	char *directory = xasprintf("/lib/modules/%s/build", release);
	char *fault = fault_of_headers(directory, release);

	if (!fault) {
		diagnosis_well(diagnosis, "%s", directory);
	} else if (survey->module_is_loaded || survey->module_path) {
		diagnosis_note(diagnosis, "%s; only building the module needs them", fault);
	} else {
		diagnosis_missing(diagnosis, "building the module", "%s", fault);
		diagnosis_fix(
			diagnosis,
			"sudo apt install linux-headers-%s, or make module KDIR=BUILT_KERNEL_TREE",
			release);
	}
	free(fault);
	free(directory);
}

/* @other_cure lifts the demand. Which keys the kernel trusts shows only when it loads a module. */
static void demand_signature(struct diagnosis *diagnosis, const struct survey *survey,
			     const char *demand, const char *other_cure)
{
	if (survey->module_is_loaded) {
		diagnosis_note(diagnosis, "%s, but ours is loaded already", demand);
	} else if (survey->module_signer) {
		diagnosis_note(diagnosis, "%s; ours does if the kernel trusts '%s'", demand,
			       survey->module_signer);
	} else {
		diagnosis_missing(diagnosis, "loading the module", "%s", demand);
		diagnosis_fix(diagnosis, SIGN "; or %s", other_cure);
	}
}

void check_signing(struct diagnosis *diagnosis, const struct survey *survey)
{
	if (survey_file_says("/sys/module/module/parameters/sig_enforce", "", "Y"))
		demand_signature(diagnosis, survey, "only signed modules load",
				 "boot without module.sig_enforce and CONFIG_MODULE_SIG_FORCE");
	else
		diagnosis_well(diagnosis, "module.sig_enforce is off");
}

void check_lockdown(struct diagnosis *diagnosis, const struct survey *survey)
{
	char *demand;

	if (!survey->lockdown) {
		/* The directory is the kernel's own mount point, and a mounted one has this file. */
		if (access("/sys/kernel/security", F_OK) ||
		    (!access("/sys/kernel/security/lsm", F_OK) && access(LOCKDOWN_FILE, F_OK))) {
			diagnosis_well(diagnosis, "this kernel has none");
			return;
		}
		diagnosis_note(diagnosis, "unknown: cannot read " LOCKDOWN_FILE);
		diagnosis_fix(diagnosis, "sudo mount -t securityfs none /sys/kernel/security");
		return;
	}
	if (!strcmp(survey->lockdown, "none")) {
		diagnosis_well(diagnosis, "off");
		return;
	}
	demand = xasprintf("at the level '%s', only signed modules load", survey->lockdown);
	demand_signature(diagnosis, survey, demand, "boot without Secure Boot and lockdown=");
	free(demand);
}
