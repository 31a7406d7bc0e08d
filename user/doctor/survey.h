/* SPDX-License-Identifier: MIT */
/* What several checks need to know about this machine, and reading the kernel's small files. */
#ifndef TIPTOE_SURVEY_H
#define TIPTOE_SURVEY_H

#include <stdbool.h>
#include <sys/utsname.h>

#define LOCKDOWN_FILE "/sys/kernel/security/lockdown"

struct survey {
	struct utsname system;
	bool is_in_user_namespace;
	bool is_admin, may_load_modules; /* by capabilities that count outside a namespace */
	bool module_is_loaded;
	char *module_path, *module_signer; /* of the one that modprobe would load, or NULL */
	char *lockdown; /* "none", "integrity" or "confidentiality"; NULL if it does not show */
};

void survey_take(struct survey *survey);
void survey_free(struct survey *survey);

/* The rest of the first line that starts with @prefix, or NULL. The file may be gzipped. */
char *survey_file_value(const char *path, const char *prefix);

/* Whether that is @value. */
bool survey_file_says(const char *path, const char *prefix, const char *value);

#endif
