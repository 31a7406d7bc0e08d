// SPDX-License-Identifier: MIT
#include "record/targets/program.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <grp.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/exit_status.h"

/* What the child sends back if it cannot go on. */
struct child_failure {
	bool in_exec;
	int error;
};

static int cannot_run(const char *name, int error)
{
	report_error("cannot run %s: %s", name, strerror(error));
	if (error == EACCES)
		report_hint("it must be executable (chmod +x), on a file system that allows that");
	else if (error == ENOEXEC)
		report_hint("give an ELF program, or a script that starts with #!");
	else if (error == ENOENT && !access(name, F_OK))
		report_hint(
			"the file is there, so the loader or interpreter that it names is missing");
	else
		report_hint("check the program's path");
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Returns 0, or why @path cannot be run. */
static int check_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status) || access(path, X_OK))
		return errno;
	if (S_ISDIR(status.st_mode))
		return EISDIR;
	return S_ISREG(status.st_mode) ? 0 : EACCES;
}

int program_find(const char *name, char **path)
{
	const char *directory = getenv("PATH") ?: _PATH_DEFPATH, *end;
	int error;

	if (strchr(name, '/')) {
		error = check_executable(name);
		*path = error ? NULL : xstrdup(name);
		return error ? cannot_run(name, error) : 0;
	}
	do {
		int length = (int)((end = strchrnul(directory, ':')) - directory);

		*path = xasprintf("%.*s/%s", length ? length : 1, length ? directory : ".", name);
		if (!check_executable(*path))
			return 0;
		free(*path);
		directory = end + 1;
	} while (*end);
	*path = NULL;
	report_error("cannot run %s: there is no such program on PATH", name);
	report_hint("give its path, such as ./%s", name);
	return EXIT_NOT_FOUND;
}

/*
 * Only e_ident and e_machine, which lie at fixed locations, so nothing is parsed. The kernel goes by the
 * machine, and a packer may have spoilt the rest.
 */
static bool read_elf_header(const char *path, GElf_Ehdr *header)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, header, sizeof(*header));

	if (fd >= 0)
		close(fd);
	if (size < (ssize_t)sizeof(Elf32_Ehdr) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (size == sizeof(*header) && arch_by_elf_machine(header->e_machine) &&
	    header->e_phentsize == sizeof(Elf64_Phdr))
		header->e_ident[EI_CLASS] = ELFCLASS64;
	return true;
}

bool program_is_32_bit(uint32_t pid)
{
	char *path = xasprintf("/proc/%u/exe", pid);
	GElf_Ehdr header;
	bool is_elf = read_elf_header(path, &header);

	free(path);
	return is_elf && header.e_ident[EI_CLASS] == ELFCLASS32;
}

int program_check(const char *path, const struct arch *arch)
{
	const struct arch *its_arch;
	GElf_Ehdr header;

	if (!read_elf_header(path, &header))
		return 0;
	if (header.e_ident[EI_CLASS] == ELFCLASS32) {
		report_error("cannot record %s: it is a 32-bit program", path);
		report_hint("tiptoe records 64-bit programs only: use a build for %s", arch->name);
		return EXIT_CANNOT_RUN;
	}
	if (header.e_machine == arch->elf_machine)
		return 0;
	its_arch = arch_by_elf_machine(header.e_machine);
	report_error("cannot record %s: it is a program for %s", path,
		     its_arch ? its_arch->name : "another processor");
	report_hint(
		"use a build for %s; with --vm, a name without a slash means the guest's own program",
		arch->name);
	return EXIT_CANNOT_RUN;
}

const struct arch *program_arch(const char *path)
{
	GElf_Ehdr header;

	if (!read_elf_header(path, &header))
		return NULL;
	if (header.e_machine == EM_386)
		return &arch_x86_64;
	return header.e_machine == EM_ARM ? &arch_arm64 : arch_by_elf_machine(header.e_machine);
}

static int become(const struct user *user)
{
	if (user->name && (setenv("USER", user->name, true) ||
			   setenv("LOGNAME", user->name, true) || setenv("HOME", user->home, true)))
		return errno;
	if (user->name ? initgroups(user->name, user->gid) : setgroups(0, NULL))
		return errno;
	return setgid(user->gid) || setuid(user->uid) ? errno : 0;
}

static _Noreturn void run_child(const char *path, char *const arguments[], struct source *source,
				const struct program_setting *setting, int failure_fd)
{
	struct child_failure failure = { .error = source->operations->trace_exec(source) };

	if (!failure.error && setting->user)
		failure.error = become(setting->user);
	if (!failure.error) {
		sigaction(SIGCHLD, &setting->child_action, NULL);
		sigprocmask(SIG_SETMASK, &setting->mask, NULL);
		execv(path, arguments);
		failure = (struct child_failure){ true, errno };
	}
	_exit(write(failure_fd, &failure, sizeof(failure)) < 0 ? EXIT_OUR_FAILURE : 0);
}

int program_start(const char *path, char *const arguments[], struct source *source,
		  const struct program_setting *setting, pid_t *pid)
{
	struct child_failure failure;
	int pipe_fds[2];
	ssize_t size;

	if (pipe2(pipe_fds, O_CLOEXEC) || (*pid = fork()) < 0) {
		report_error("cannot start %s: %m", path);
		return EXIT_OUR_FAILURE;
	}
	if (!*pid)
		run_child(path, arguments, source, setting, pipe_fds[1]);
	close(pipe_fds[1]);
	size = read(pipe_fds[0], &failure, sizeof(failure));
	close(pipe_fds[0]);
	if (size != sizeof(failure))
		return 0;
	waitpid(*pid, NULL, 0);
	if (failure.in_exec && failure.error == EACCES && setting->user) {
		report_error("cannot run %s as uid %u: %s", path, setting->user->uid,
			     strerror(EACCES));
		report_hint("let that user run it, or give --run-as root");
		return EXIT_CANNOT_RUN;
	}
	if (failure.in_exec)
		return cannot_run(path, failure.error);
	if (failure.error == EBUSY) {
		report_error("cannot record %s: this process is being recorded already", path);
		report_hint("give the outer recording --no-children, or run this one outside it");
	} else {
		report_error("cannot record %s: %s", path, strerror(failure.error));
	}
	return EXIT_OUR_FAILURE;
}
