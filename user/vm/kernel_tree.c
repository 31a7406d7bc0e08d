// SPDX-License-Identifier: MIT
#include "vm/kernel_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/exit_status.h"
#include "vm/machine.h"

/* A link to the script, through which that finds the module's source. */
#define SCRIPT "kernel-tree"

/* Reports why not, and returns NULL. */
static const struct machine *machine_of(const char *tree)
{
	char *path = xasprintf("%s/.config", tree), *line = NULL;
	const struct machine *machine = NULL;
	FILE *config = fopen(path, "re");
	size_t capacity = 0;

	if (config) {
		while (!machine && getline(&line, &capacity, config) > 0)
			machine = machine_by_kernel_option(line);
		fclose(config);
		if (!machine)
			report_error("the kernel in %s is for neither arm64 nor x86-64", tree);
	} else {
		report_error("cannot read %s: %m", path);
		report_hint(
			"--kernel takes the directory that a kernel was built in: make's O=, if it had one");
	}
	free(line);
	free(path);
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
			"--kernel BUILD_DIR needs tiptoe's source directory, after 'make' there");
		_exit(EXIT_OUR_FAILURE);
	}
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	if (WIFSIGNALED(status))
		return report_error("signal %d killed %s", WTERMSIG(status), arguments[0]);
	return status ? -1 : 0;
}

int kernel_tree_pack(struct images *images, struct vm_options *options, const char *home)
{
	const char *tree = options->kernel;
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
	images->kernel = xasprintf("%s/%s", tree, machine->kernel_image);
	/* QEMU inherits it. */
	images->initramfs_fd = memfd_create("initramfs", 0);
	if (images->initramfs_fd < 0)
		return report_error("cannot make the guest's initramfs: %m");
	images->initramfs = xasprintf("/proc/self/fd/%d", images->initramfs_fd);

	script = xasprintf("%s/" SCRIPT, home);
	result = run_script((char *[]){ script, (char *)tree, (char *)machine->kernel_image,
					(char *)machine->name, (char *)home, NULL },
			    images->initramfs_fd);
	free(script);
	return result;
}
