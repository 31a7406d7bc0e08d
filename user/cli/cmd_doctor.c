// SPDX-License-Identifier: MIT
#include <argp.h>

#include "cli/option_values.h"
#include "cli/verbs.h"
#include "doctor/doctor_checks.h"
#include "print/output.h"
#include "util/alloc.h"

static const struct {
	const char *name;
	void (*run)(struct diagnosis *diagnosis, const struct survey *survey);
} checks[] = {
	{ "rights", check_rights },
	{ "kernel", check_kernel },
	{ "configuration", check_configuration },
	{ "headers", check_headers },
	{ "module", check_module },
	{ "signing", check_signing },
	{ "lockdown", check_lockdown },
	{ "kprobes", check_kprobes },
	{ "debug registers", check_debug_registers },
	{ "BPF", check_bpf },
	{ "cgroup v2", check_cgroup },
};

static int cmd_doctor(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "json", OPTION_FLAG, NULL, 0, "Print JSON, one finding a line", 0 },
		{},
	};
	static const struct argp argp = {
		.options = options,
		.parser = option_parse_flag,
		.doc = "Says what this machine lacks for recording, and how to get it.\v"
		       "It needs no root, and loads nothing into the kernel. "
		       "Exits 0 if nothing is missing, and 1 if something is.",
	};
	struct diagnosis diagnosis = {};
	struct survey survey;
	bool json = false;

	argp_parse(&argp, argc, argv, 0, NULL, &json);
	output_begin();
	diagnosis.list = json_array();
	survey_take(&survey);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		diagnosis.check = checks[i].name;
		checks[i].run(&diagnosis, &survey);
	}
	diagnosis_print(&diagnosis, json);
	json_decref(diagnosis.list);
	survey_free(&survey);
	return output_end(0) ? EXIT_OUR_FAILURE : diagnosis.missing ? EXIT_NO : 0;
}

DEFINE_VERB(doctor, EXIT_OUR_FAILURE, "say what this machine lacks for recording");
