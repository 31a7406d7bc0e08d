// SPDX-License-Identifier: MIT
/* The user's rights, and whether the kernel is one that the module can run on. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "arch/arch.h"
#include "doctor/doctor_checks.h"
#include "util/alloc.h"

#define KPROBES_SWITCH "/sys/kernel/debug/kprobes/enabled"

/* These two follow kmod/compat.h. */
#ifdef __x86_64__
#define OLDEST_LINUX "6.1"
#else
#define OLDEST_LINUX "5.10"
#endif

static const struct module_option {
	const char *name;
	bool is_wanted;
	const char *cure;
} module_options[] = {
	{ "CONFIG_MODULES", true, "CONFIG_MODULES=y" },
	{ "CONFIG_KALLSYMS", true, "CONFIG_KALLSYMS=y" },
	{ "CONFIG_KPROBES", true, "CONFIG_KPROBES=y" },
	{ "CONFIG_PERF_EVENTS", true, "CONFIG_PERF_EVENTS=y" },
	{ "CONFIG_TRACEPOINTS", true,
	  "CONFIG_FTRACE=y and CONFIG_KPROBE_EVENTS=y, which select it" },
	{ "CONFIG_PREEMPT_RT", false, "another preemption model" },
};

void check_rights(struct diagnosis *diagnosis, const struct survey *survey)
{
	if (survey->is_in_user_namespace) {
		diagnosis_missing(diagnosis, STOPS_ALL, "root in a user namespace is not enough");
		diagnosis_fix(diagnosis, "run tiptoe as root outside the container");
	} else if (!survey->is_admin && geteuid()) {
		diagnosis_missing(diagnosis, STOPS_ALL, "you are not root");
		diagnosis_fix(diagnosis, "run tiptoe with sudo");
	} else if (!survey->is_admin) {
		diagnosis_missing(diagnosis, STOPS_ALL, "you are root, but without CAP_SYS_ADMIN");
		diagnosis_fix(diagnosis,
			      "give it to this container or service, or run tiptoe outside");
	} else if (!survey->module_is_loaded && !survey->may_load_modules) {
		diagnosis_missing(diagnosis, STOPS_INSTRUCTIONS,
				  "loading the module needs CAP_SYS_MODULE");
		diagnosis_fix(diagnosis, "load it as root, outside this container or service");
	} else {
		diagnosis_well(diagnosis, "you have CAP_SYS_ADMIN");
	}
}

void check_kernel(struct diagnosis *diagnosis, const struct survey *survey)
{
	const struct utsname *system = &survey->system;

	if (!arch_native()) {
		diagnosis_missing(diagnosis, STOPS_ALL, "this machine is %s", system->machine);
		diagnosis_fix(diagnosis, "record on arm64 or x86-64");
	} else if (strverscmp(system->release, OLDEST_LINUX) < 0) {
		diagnosis_missing(diagnosis, STOPS_INSTRUCTIONS, "Linux %s is too old",
				  system->release);
		diagnosis_fix(diagnosis, "boot Linux " OLDEST_LINUX " or later");
	} else {
		diagnosis_well(diagnosis, "Linux %s on %s", system->release, system->machine);
	}
}

static char *find_configuration(const char *release)
{
	char *paths[] = { xstrdup("/proc/config.gz"), xasprintf("/boot/config-%s", release),
			  xasprintf("/lib/modules/%s/build/.config", release) };
	char *found = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		char *any_option = found ? NULL : survey_file_value(paths[i], "CONFIG_");

		if (any_option)
			found = paths[i];
		else
			free(paths[i]);
		free(any_option);
	}
	return found;
}

static void check_options(struct diagnosis *diagnosis, const char *path)
{
	const unsigned int missing_before = diagnosis->missing;

	for (size_t i = 0; i < ARRAY_SIZE(module_options); i++) {
		const struct module_option *option = &module_options[i];
		char *prefix = xasprintf("%s=", option->name);

		if (survey_file_says(path, prefix, "y") != option->is_wanted) {
			diagnosis_missing(diagnosis, STOPS_INSTRUCTIONS, "%s is %s in %s",
					  option->name, option->is_wanted ? "off" : "on", path);
			diagnosis_fix(diagnosis, "boot a kernel built with %s", option->cure);
		}
		free(prefix);
	}
	if (diagnosis->missing == missing_before)
		diagnosis_well(diagnosis, "%s has what the module needs", path);
}

void check_configuration(struct diagnosis *diagnosis, const struct survey *survey)
{
	char *path;

	if (survey->module_is_loaded) {
		diagnosis_well(diagnosis, "the module has loaded, so it has what it needs");
		return;
	}
	path = find_configuration(survey->system.release);
	if (path) {
		check_options(diagnosis, path);
	} else {
		diagnosis_note(diagnosis,
			       "unknown: it is not in /proc/config.gz, /boot or the headers");
		diagnosis_fix(diagnosis, "install the headers, and ask again");
	}
	free(path);
}

/* Only arm64 steps through a kprobe. They are on unless somebody has used this switch. */
void check_kprobes(struct diagnosis *diagnosis, const struct survey *survey)
{
	if (strcmp(survey->system.machine, "aarch64") != 0)
		return;
	if (survey_file_says(KPROBES_SWITCH, "", "0")) {
		diagnosis_missing(diagnosis, STOPS_INSTRUCTIONS, "switched off");
		diagnosis_fix(diagnosis, "echo 1 | sudo tee " KPROBES_SWITCH);
	} else if (survey_file_says(KPROBES_SWITCH, "", "1")) {
		diagnosis_well(diagnosis, "switched on");
	} else {
		diagnosis_note(diagnosis, "unknown: cannot read " KPROBES_SWITCH);
	}
}
