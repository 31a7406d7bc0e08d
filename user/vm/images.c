// SPDX-License-Identifier: MIT
#include "vm/images.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/exit_status.h"
#include "vm/machine.h"

#define DEFAULT_KERNEL "6.12"
#define SCRIPT "kernel-tree" /* a link, through which the script finds the module's source */

/* A package of headers may have only the second. */
static FILE *open_configuration(const char *tree)
{
	static const char *const names[] = { ".config", "include/config/auto.conf" };
	FILE *config = NULL;

	for (size_t i = 0; !config && i < ARRAY_SIZE(names); i++) {
		char *path = xasprintf("%s/%s", tree, names[i]);

		config = fopen(path, "re");
		free(path);
	}
	return config;
}

static bool kernel_is_image(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode);
}

/* Where a build, or a package that is installed or unpacked, has them. Reports failure. */
static char *find_headers(const char *image)
{
	const char *name = basename(image), *release = strchrnul(name, '-');
	const int length = (int)(name - image);
	char *candidates[] = {
		xasprintf("%.*s../usr/src/linux-headers%s", length, image, release),
		xasprintf("%.*s../lib/modules/%s/build", length, image, release + !!*release),
		xasprintf("%.*s../../..", length, image),
	};
	char *found = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		FILE *config = found ? NULL : open_configuration(candidates[i]);

		if (config) {
			fclose(config);
			found = candidates[i];
		} else {
			free(candidates[i]);
		}
	}
	if (!found) {
		report_error("cannot find the headers of %s, which the module is built against",
			     image);
		report_hint("name their directory with --headers");
	}
	return found;
}

/* Reports why not, and returns NULL. */
static const struct machine *machine_of(const char *tree)
{
	const struct machine *machine = NULL;
	FILE *config = open_configuration(tree);
	size_t capacity = 0;
	char *line = NULL;

	if (config) {
		while (!machine && getline(&line, &capacity, config) > 0)
			machine = machine_by_kernel_option(line);
		fclose(config);
		if (!machine)
			report_error("the kernel in %s is for neither arm64 nor x86-64", tree);
	} else {
		report_error("cannot read %s/.config: %m", tree);
		report_hint(
			"--kernel takes the directory that a kernel was built in (make's O=), or an image with --headers");
	}
	free(line);
	return machine;
}

/* The script says why it fails. */
static int run_script(char *const arguments[], int output)
{
	int status = 0;
	pid_t pid;

	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (pid < 0)
		return report_error("cannot start %s: %m", arguments[0]);
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
		dup2(output, STDOUT_FILENO);
		execv(arguments[0], arguments);
		report_error("cannot run %s: %m", arguments[0]);
		report_hint(
			"--kernel with a kernel of your own needs tiptoe's source directory, after 'make' there");
		_exit(EXIT_OUR_FAILURE);
	}
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	if (WIFSIGNALED(status))
		return report_error("signal %d killed %s", WTERMSIG(status), arguments[0]);
	return status ? -1 : 0;
}

/* @image is NULL if it lies in @tree. */
static int pack(struct images *images, struct vm_options *options, const char *home,
		const char *tree, const char *image)
{
	const struct machine *machine = machine_of(tree);
	char *script;
	int result;

	if (!machine)
		return -1;
	if (options->arch && options->arch != machine->arch) {
		report_error("the kernel in %s is for %s, not %s", tree, machine->name,
			     machine_by_arch(options->arch)->name);
		return report_hint("the kernel, --arch and a recorded program have to agree");
	}
	options->arch = machine->arch;
	images->kernel = image ? xstrdup(image) : xasprintf("%s/%s", tree, machine->kernel_image);
	/* QEMU inherits it. */
	images->initramfs_fd = memfd_create("initramfs", 0);
	if (images->initramfs_fd < 0)
		return report_error("cannot make the guest's initramfs: %m");
	images->initramfs = xasprintf("/proc/self/fd/%d", images->initramfs_fd);

	script = xasprintf("%s/" SCRIPT, home);
	result = run_script((char *[]){ script, (char *)tree, images->kernel, (char *)machine->name,
					(char *)home, NULL },
			    images->initramfs_fd);
	free(script);
	return result;
}

/*
 * --kernel BUILD_DIR: scripts/kernel-tree.sh checks the tree and builds the module against it. @home
 * is the directory of this program.
 */
static int kernel_tree_pack(struct images *images, struct vm_options *options, const char *home)
{
	const char *kernel = options->kernel;
	char *headers;
	int result;

	if (!kernel || !kernel_is_image(kernel)) {
		if (!options->headers)
			return pack(images, options, home, kernel, NULL);
		report_error("--headers needs a kernel's image, and %s is no file",
			     kernel ?: "the default guest");
		return report_hint("give both: --kernel IMAGE --headers DIR");
	}
	headers = options->headers ? xstrdup(options->headers) : find_headers(kernel);
	result = headers ? pack(images, options, home, headers, kernel) : -1;
	free(headers);
	return result;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int hint_how_to_build(const char *kernel)
{
	if (!strcmp(kernel, "debug") || !strcmp(kernel, "cfi"))
		return report_hint(
			"'make guest-%s' in tiptoe's source directory builds it for arm64; x86-64 has 'make guest-x86_64-debug'",
			kernel);
	return report_hint(
		"install the package tiptoe-guests; or in tiptoe's source directory, 'make' builds the usual guests and 'make listed-guests' all of Debian's");
}

static int report_no_kernel(const char *directory, const char *name)
{
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_visible, versionsort);
	char *names = xstrdup("");

	for (int i = 0; i < count; i++) {
		char *longer = xasprintf("%s%s%s", names, i ? ", " : "", entries[i]->d_name);

		free(names);
		free(entries[i]);
		names = longer;
	}
	report_error("there is no guest with kernel '%s' in %s", name, directory);
	if (count > 0)
		report_hint(
			"--kernel takes a kernel's build directory, its image, or one of those built: %s",
			names);
	free(entries);
	free(names);
	return hint_how_to_build(name);
}

static bool holds(const char *directory, const char *name)
{
	char *path = xasprintf("%s/%s", directory, name);
	bool exists = !access(path, F_OK);

	free(path);
	return exists;
}

/* A built guest comes before a directory of the same name. */
static int find_kernel(struct images *images, struct vm_options *options, const char *home)
{
	const char *name = options->kernel ?: DEFAULT_KERNEL;
	char *kernels = xasprintf("%s/%s/kernels", home, machine_by_arch(options->arch)->name);
	char *initramfs = xasprintf("%s/%s/initramfs", kernels, name);
	bool is_built = !access(initramfs, R_OK);
	int result = 0;

	if (strchr(name, '/') || options->headers ||
	    (!is_built && options->kernel && *name &&
	     (holds(name, ".config") || kernel_is_image(name)))) {
		result = kernel_tree_pack(images, options, home);
	} else if (is_built) {
		images->kernel = xasprintf("%s/%s/image", kernels, name);
		images->initramfs = xstrdup(initramfs);
	} else {
		result = report_no_kernel(kernels, name);
	}
	free(initramfs);
	free(kernels);
	return result;
}

int images_find(struct images *images, struct vm_options *options)
{
	char *home = realpath("/proc/self/exe", NULL);
	const struct machine *machine;
	int result;

	*images = (struct images){ .initramfs_fd = -1 };
	if (!home)
		return report_error("cannot find the directory of this program: %m");
	*strrchr(home, '/') = '\0';
	result = find_kernel(images, options, home);
	machine = machine_by_arch(options->arch);
	/* The build fetches a QEMU of its own. An installed copy has the machine's. */
	images->qemu = holds(home, "qemu") ? xasprintf("%s/qemu/%s", home, machine->qemu) :
					     xstrdup(machine->qemu);
	images->root = xasprintf("%s/%s/root.img", home, machine->name);
	if (!result && (access(images->kernel, R_OK) || access(images->root, R_OK))) {
		report_error("cannot read the guest's images in the cache: %m");
		result = hint_how_to_build(options->kernel ?: DEFAULT_KERNEL);
	}
	free(home);
	return result;
}

void images_free(struct images *images)
{
	if (images->initramfs_fd >= 0)
		close(images->initramfs_fd);
	free(images->qemu);
	free(images->kernel);
	free(images->initramfs);
	free(images->root);
}
