// SPDX-License-Identifier: MIT
#include "vm/kernel_tree.h"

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

/* A link to the script, through which that finds the module's source. */
#define SCRIPT "kernel-tree"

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

bool kernel_is_image(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode);
}

/* Where a build, or a package that is installed or unpacked, has them. Reports failure. */
static char *find_headers(const char *image)
{
	const char *name = basename(image), *release = strchrnul(name, '-');
	const int length = (int)(name - image);
	char *places[] = {
		xasprintf("%.*s../usr/src/linux-headers%s", length, image, release),
		xasprintf("%.*s../lib/modules/%s/build", length, image, release + !!*release),
		xasprintf("%.*s../../..", length, image),
	};
	char *found = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		FILE *config = found ? NULL : open_configuration(places[i]);

		if (config) {
			fclose(config);
			found = places[i];
		} else {
			free(places[i]);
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

int kernel_tree_pack(struct images *images, struct vm_options *options, const char *home)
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
