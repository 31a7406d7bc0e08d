// SPDX-License-Identifier: MIT
/* Starting a program is slow under emulation, so all of this is done with system calls. */
#include "vm/guest/system.h"

#include <errno.h>
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/klog.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/text.h"
#include "vm/channel.h"

/* VM_OUTPUT_DIR and VM_PROGRAM_DIR are in here, by their tags. */
#define SHARES "/run/tiptoe/"
#define DEVICE_WAIT_MS 60000
#define SYSLOG_ACTION_CONSOLE_LEVEL 8
#define LEVEL_ALL_BUT_DEBUG 7

struct file_system {
	const char *type, *path, *options;
};

static const struct file_system file_systems[] = {
	{ "proc", "/proc", NULL },
	{ "sysfs", "/sys", NULL },
	{ "devtmpfs", "/dev", NULL },
	{ "devpts", "/dev/pts", "ptmxmode=0666" },
	{ "tmpfs", "/dev/shm", NULL },
	{ "tmpfs", "/run", "mode=0755" },
	{ "tmpfs", "/tmp", "size=1G" },
	{ "cgroup2", "/sys/fs/cgroup", NULL },
	{ "bpf", "/sys/fs/bpf", NULL },
	{ "debugfs", "/sys/kernel/debug", NULL },
	{ "tracefs", "/sys/kernel/tracing", NULL },
};

static const char *const links[][2] = {
	{ "/proc/self/fd", "/dev/fd" },
	{ "/proc/self/fd/0", "/dev/stdin" },
	{ "/proc/self/fd/1", "/dev/stdout" },
	{ "/proc/self/fd/2", "/dev/stderr" },
};

int system_must(int result, const char *action, const char *object)
{
	if (result >= 0)
		return result;
	report_error("the guest cannot %s %s: %m", action, object);
	tcdrain(STDERR_FILENO);
	reboot(RB_POWER_OFF);
	_exit(EXIT_FAILURE);
}

/* Fails if @path is there already. */
static int make_path(const char *path)
{
	char *parent = xstrdup(path);

	for (char *slash = parent; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(parent, 0755);
		*slash = '/';
	}
	free(parent);
	return mkdir(path, 0755);
}

static void mount_at(const char *path, const char *type, const char *source, unsigned long flags,
		     const char *options)
{
	make_path(path);
	system_must(mount(source, path, type, flags, options), "mount", path);
}

/* Fails if there are none. */
static int load_modules(const char *pattern)
{
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return -1;
	for (char **path = found.gl_pathv; *path; path++) {
		int fd = system_must(open(*path, O_RDONLY), "open", *path);

		/* Of the modules that implement one algorithm, some are for other CPUs. */
		if (syscall(SYS_finit_module, fd, "", 0) &&
		    (errno != ENODEV || strstr(*path, "tiptoe")))
			system_must(-1, "load", *path);
		close(fd);
	}
	globfree(&found);
	return 0;
}

/* Devices appear some time after their driver has loaded. */
static int open_device(const char *pattern, int flags)
{
	int fd = -1;

	for (int waited = 0; fd < 0 && waited < DEVICE_WAIT_MS; waited++) {
		glob_t found;

		if (!glob(pattern, 0, NULL, &found))
			fd = open(found.gl_pathv[0], flags | O_CLOEXEC);
		globfree(&found);
		if (fd < 0)
			usleep(1000);
	}
	return system_must(fd, "open", pattern);
}

/* The root is our files over Debian's, under a layer in memory that takes the changes. */
static void switch_root(void)
{
	mount_at("/dev", "devtmpfs", "devtmpfs", 0, NULL);
	close(open_device("/dev/vda", O_RDONLY));
	mount_at("/debian", "erofs", "/dev/vda", MS_RDONLY, NULL);
	mount_at("/changes", "tmpfs", "tmpfs", 0, NULL);
	make_path("/changes/upper");
	make_path("/changes/work");
	mount_at("/merged", "overlay", "overlay", 0,
		 "lowerdir=/ours:/debian,upperdir=/changes/upper,workdir=/changes/work");
	system_must(chdir("/merged"), "enter", "its root");
	system_must(mount(".", "/", NULL, MS_MOVE, NULL), "move", "its root");
	system_must(chroot("."), "enter", "its root");
}

static void raise_loopback(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = system_must(socket(AF_INET, SOCK_DGRAM, 0), "open", "a socket");

	system_must(ioctl(fd, SIOCSIFFLAGS, &request), "raise", "lo");
	close(fd);
}

int system_boot(void)
{
	/* The debug kernel has its drivers built in. */
	load_modules("/boot/*.ko");
	switch_root();
	for (const struct file_system *fs = file_systems;
	     fs < file_systems + ARRAY_SIZE(file_systems); fs++)
		mount_at(fs->path, fs->type, fs->type, 0, fs->options);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		system_must(symlink(links[i][0], links[i][1]), "make", links[i][1]);
	system_must(sethostname("tiptoe", strlen("tiptoe")), "set", "its name");
	raise_loopback();
#ifdef __aarch64__ /* emulated x86-64 CPUs take turns */
	system_hold_perf_hooks();
#endif
	klogctl(SYSLOG_ACTION_CONSOLE_LEVEL, NULL, LEVEL_ALL_BUT_DEBUG);
	system_must(load_modules("/lib/modules/*/tiptoe.ko"), "find", "tiptoe.ko");
	return open_device("/dev/vport*", O_RDWR);
}

void system_mount_share(const char *tag, bool writable)
{
	char *path = xasprintf(SHARES "%s", tag);

	/* With no cache, each side sees the other's changes at once. */
	mount_at(path, "9p", tag, writable ? 0 : MS_RDONLY,
		 "trans=virtio,version=9p2000.L,msize=512000,cache=none");
	free(path);
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as the guest's own directories go. */
static void merge(const char *from, const char *to)
{
	char link[PATH_MAX] = "";
	struct stat theirs, ours;
	struct dirent *entry;
	DIR *directory;

	if (lstat(from, &theirs) || text_is_one_of(to, "/proc /sys /dev /run /usr/bin/tiptoe"))
		return;
	if (stat(*to ? to : "/", &ours) || !S_ISDIR(ours.st_mode)) {
		unlink(to);
		if (readlink(from, link, sizeof(link) - 1) > 0)
			system_must(symlink(link, to), "link", to);
		else if (!(S_ISDIR(theirs.st_mode) ? mkdir(to, 0755) : mknod(to, S_IFREG, 0)))
			system_must(mount(from, to, NULL, MS_BIND, NULL), "mount", to);
		return;
	}
	for (directory = S_ISDIR(theirs.st_mode) ? opendir(from) : NULL;
	     directory && (entry = readdir(directory));) {
		char *source = xasprintf("%s/%s", from, entry->d_name);
		char *target = xasprintf("%s/%s", to, entry->d_name);

		if (!text_is_one_of(entry->d_name, ". .."))
			merge(source, target);
		free(source);
		free(target);
	}
	if (directory)
		closedir(directory);
}

void system_bind_share(const char *tag, const char *path)
{
	char *share = xasprintf(SHARES "%s", tag);

	if (!make_path(path))
		rmdir(path);
	merge(share, strcmp(path, "/") ? path : "");
	free(share);
}

void system_enter_directory(const char *host_path)
{
	const char *path = SHARES SHARE_CURRENT;

	/* A path such as /tmp or /usr/bin would hide the guest's own. */
	if (!make_path(host_path) && !mount(path, host_path, NULL, MS_BIND, NULL))
		path = host_path;
	system_must(chdir(path), "enter", path);
	make_path("/root");
}
