// SPDX-License-Identifier: MIT
#include "doctor/survey.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

#include "util/alloc.h"
#include "util/text.h"

#define FIRST_USER_NAMESPACE 0xeffffffd /* its inode, which the kernel fixes */
#define LINE_SIZE 4096

static char *value_after(char *line, const char *prefix)
{
	return strncmp(line, prefix, strlen(prefix)) ? NULL :
						       xstrdup(text_trim(line + strlen(prefix)));
}

char *survey_file_value(const char *path, const char *prefix)
{
	gzFile file = gzopen(path, "re");
	char line[LINE_SIZE], *value = NULL;

	if (!file)
		return NULL;
	while (!value && gzgets(file, line, sizeof(line)))
		value = value_after(line, prefix);
	gzclose(file);
	return value;
}

bool survey_file_says(const char *path, const char *prefix, const char *value)
{
	char *found = survey_file_value(path, prefix);
	bool says = found && !strcmp(found, value);

	free(found);
	return says;
}

static void survey_rights(struct survey *survey)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
	struct stat namespace;

	survey->is_in_user_namespace =
		!stat("/proc/self/ns/user", &namespace) && namespace.st_ino != FIRST_USER_NAMESPACE;
	if (survey->is_in_user_namespace || syscall(SYS_capget, &header, sets))
		return;
	survey->is_admin = sets[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN);
	survey->may_load_modules = sets[0].effective & CAP_TO_MASK(CAP_SYS_MODULE);
}

/* modinfo looks where modprobe does, and reads compressed modules. */
static void survey_installed_module(struct survey *survey)
{
	/* NOLINTNEXTLINE(cert-env33-c): the text is all ours */
	FILE *fields = popen("cd / && /sbin/modinfo tiptoe 2>/dev/null", "re");
	char line[LINE_SIZE];

	if (!fields)
		return;
	while (fgets(line, sizeof(line), fields)) {
		survey->module_path = survey->module_path ?: value_after(line, "filename:");
		survey->module_signer = survey->module_signer ?: value_after(line, "signer:");
	}
	pclose(fields);
}

/* The file lists every level, with the present one in brackets. */
static char *read_lockdown(void)
{
	char *levels = survey_file_value(LOCKDOWN_FILE, "");
	const char *bracket = levels ? strchr(levels, '[') : NULL;
	char *level =
		bracket ? xasprintf("%.*s", (int)strcspn(bracket + 1, "]"), bracket + 1) : NULL;

	free(levels);
	return level;
}

void survey_take(struct survey *survey)
{
	*survey = (struct survey){ .module_is_loaded = !access("/sys/module/tiptoe", F_OK),
				   .lockdown = read_lockdown() };
	uname(&survey->system);
	survey_rights(survey);
	if (!survey->module_is_loaded)
		survey_installed_module(survey);
}

void survey_free(struct survey *survey)
{
	free(survey->lockdown);
	free(survey->module_signer);
	free(survey->module_path);
}
