// SPDX-License-Identifier: MIT
#include "record/targets/attach.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "record/targets/android.h"
#include "util/map.h"
#include "util/text.h"

#define NOBODY 65534

int user_find(const char *option, const char *text, struct user *user)
{
	char *copy = xstrdup(text), *name = text_trim(copy), *end;
	unsigned long long number = strtoull(name, &end, 10);
	bool is_number = *name >= '0' && *name <= '9' && !*end && number < (uid_t)-1;
	const struct passwd *entry = is_number ? getpwuid(number) : getpwnam(name);

	free(copy);
	if (entry)
		*user = (struct user){ entry->pw_uid, entry->pw_gid, entry->pw_name,
				       entry->pw_dir };
	else if (is_number)
		*user = (struct user){ .uid = number, .gid = number };
	if (entry || is_number)
		return 0;
	report_error("%s: there is no user '%s'", option, text);
	return report_hint("give a name from /etc/passwd, or a number");
}

bool user_behind_root(struct user *user)
{
	const char *uid = getenv("SUDO_UID") ?: getenv("PKEXEC_UID") ?: getenv("DOAS_USER");
	const char *gid = getenv("SUDO_GID");

	/* One that cannot be found must not mean root. */
	*user = (struct user){ .uid = NOBODY, .gid = NOBODY };
	if (!uid || !*uid || geteuid())
		return false;
	if (!user_find("the user who ran sudo", uid, user) && !user->name && gid)
		user->gid = strtoul(gid, NULL, 10);
	return user->uid;
}

static bool is_named(const struct record_options *options, uint32_t tid, uint32_t pid)
{
	for (size_t i = 0; i < options->task_count; i++)
		if (options->tasks[i].kind == TIPTOE_TARGET_THREAD ?
			    options->tasks[i].id == tid :
			    attach_process_of(options->tasks[i].id) == pid)
			return true;
	return false;
}

void attach_note_siblings(const struct record_options *options, struct omissions *omissions)
{
	struct map seen = {};

	for (size_t i = 0; i < options->task_count; i++) {
		uint32_t pid = attach_process_of(options->tasks[i].id);
		char *path = xasprintf("/proc/%u/task", pid);
		DIR *threads =
			options->tasks[i].kind == TIPTOE_TARGET_THREAD && !map_get(&seen, pid) ?
				opendir(path) :
				NULL;

		for (const struct dirent *entry; threads && (entry = readdir(threads));) {
			uint32_t tid = strtoul(entry->d_name, NULL, 10);

			if (tid && !is_named(options, tid, pid))
				omissions_add(omissions, LEFT_OUT_SIBLING, tid);
		}
		if (threads) {
			*map_slot(&seen, pid) = omissions;
			closedir(threads);
		}
		free(path);
	}
	map_free(&seen, NULL);
}

uint32_t attach_process_of(uint32_t tid)
{
	char *path = xasprintf("/proc/%u/status", tid), line[256];
	FILE *status = fopen(path, "re");
	uint32_t pid = 0;

	free(path);
	while (status && !pid && fgets(line, sizeof(line), status))
		if (!strncmp(line, "Tgid:", strlen("Tgid:")))
			pid = strtoul(line + strlen("Tgid:"), NULL, 10);
	if (status)
		fclose(status);
	return pid;
}

bool attach_needs_directory(const struct record_options *options)
{
	for (size_t i = 1; i < options->task_count; i++)
		if (attach_process_of(options->tasks[i].id) !=
		    attach_process_of(options->tasks[0].id))
			return true;
	return record_has_rule(options);
}

static int open_if_cgroup(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;

	if (fd < 0 || (!fstatfs(fd, &system) && system.f_type == CGROUP2_SUPER_MAGIC))
		return fd;
	close(fd);
	return -1;
}

char *attach_cgroup_root(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	char *root = NULL;

	if (!mounts)
		return NULL;
	while (!root && (mount = getmntent(mounts)))
		if (!strcmp(mount->mnt_type, "cgroup2"))
			root = xstrdup(mount->mnt_dir);
	endmntent(mounts);
	return root;
}

/* /proc/PID/cgroup shows paths from the root of the hierarchy, with a slash in front. */
static int open_cgroup(const char *path)
{
	int fd = *path == '/' ? open_if_cgroup(path) : -1;
	char *root = fd < 0 ? attach_cgroup_root() : NULL;

	if (root && *path) {
		char *whole = xasprintf("%s/%s", root, path);

		fd = open_if_cgroup(whole);
		free(whole);
	}
	if (fd < 0 && root) {
		report_error("--cgroup: there is no cgroup '%s' under %s", path, root);
		report_hint("the line that starts with 0:: in /proc/PID/cgroup names a process's");
	} else if (fd < 0) {
		report_error("--cgroup: cgroup v2 is not mounted");
		report_hint("mount -t cgroup2 none /sys/fs/cgroup; 'tiptoe doctor' says more");
	}
	free(root);
	return fd;
}

static int attach(struct source *source, struct tiptoe_target target)
{
	const char *kind = target.kind == TIPTOE_TARGET_THREAD ? "thread" : "pid";
	int error = source->operations->attach(source, &target);

	switch (error) {
	case 0:
		return 0;
	case ESRCH:
		report_error("cannot record %s %u: there is none", kind, target.id);
		return report_hint("it may have ended; 'ps -eLf' lists those that run");
	case EBUSY:
		report_error("cannot record %s %u: it is being recorded already", kind,
			     target.busy_pid);
		return report_hint(
			"'tiptoe status' lists the recordings, and 'tiptoe stop ID' ends one");
	case ENOEXEC:
		report_error("cannot record %s %u: it is a 32-bit program or a kernel thread", kind,
			     target.id);
		return report_hint("tiptoe records 64-bit programs only");
	case EDEADLK:
		report_error("cannot record %s %u: it is a recorder", kind, target.id);
		return report_hint("name the program that you want to see");
	default:
		return report_error("cannot attach: %s", strerror(error));
	}
}

int attach_targets(const struct record_options *options, struct source *source)
{
	struct user user;
	int result = 0, fd;

	if (options->uid || options->package) {
		result = options->uid ? user_find("--uid", options->uid, &user) :
					android_find_package(options->package, &user.uid);
		return result ?:
				attach(source, (struct tiptoe_target){ .kind = TIPTOE_TARGET_UID,
								       .id = user.uid });
	}
	for (size_t i = 0; !result && i < options->task_count; i++)
		result = attach(source, options->tasks[i]);
	if (!options->cgroup)
		return result;
	fd = open_cgroup(options->cgroup);
	if (fd < 0)
		return -1;
	result = attach(source, (struct tiptoe_target){ .kind = TIPTOE_TARGET_CGROUP, .id = fd });
	close(fd);
	return result;
}
