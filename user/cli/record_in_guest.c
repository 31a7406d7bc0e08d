// SPDX-License-Identifier: MIT
/*
 * record --vm. The program is not trusted, and is root in its guest, so the guest writes only to a
 * scratch directory. Its traces are then moved beside the output, and nothing else is.
 */
#include "cli/record_in_guest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/targets/program.h"
#include "record/writing/output_files.h"
#include "trace/paths.h"
#include "util/alloc.h"
#include "util/directory.h"
#include "util/exit_status.h"
#include "vm/machine.h"

static size_t count_of(char *const words[])
{
	size_t count = 0;

	while (words[count])
		count++;
	return count;
}

static bool is_inside_current_directory(const char *path)
{
	char *current = get_current_dir_name(), *real = current ? realpath(current, NULL) : NULL;
	bool inside = real && !strncmp(path, real, strlen(real)) && path[strlen(real)] == '/';

	free(real);
	free(current);
	return inside;
}

static int choose_guest(const char *path, struct vm_options *guest)
{
	const struct machine *chosen = machine_by_arch(guest->arch);
	const struct arch *arch = program_arch(path) ?: chosen->arch;
	int status = program_check(path, arch);

	if (!status && guest->arch && guest->arch != arch) {
		report_error("cannot record %s with --arch %s: it is a program for %s", path,
			     chosen->name, arch->name);
		report_hint("leave --arch out, and the guest will suit the program");
		return EXIT_CANNOT_RUN;
	}
	/* A script suits any guest, such as that of a kernel tree. */
	guest->arch = program_arch(path) ?: guest->arch;
	return status;
}

/* A name without a slash is the guest's own program. Sets *@name to the program's name there. */
static int share_program(const char *given, struct vm_options *guest, char **name, char **directory)
{
	char *path, *real;
	int status;

	if (!strchr(given, '/')) {
		*name = xstrdup(given);
		return 0;
	}
	status = program_find(given, &path) ?: choose_guest(given, guest);
	free(path);
	if (status)
		return status;
	real = realpath(given, NULL);
	if (!real || (given[0] != '/' && is_inside_current_directory(real))) {
		*name = xstrdup(given);
	} else {
		*name = xasprintf(VM_PROGRAM_DIR "/%s", basename(real));
		*directory = xasprintf("%.*s", (int)(basename(real) - real), real);
	}
	free(real);
	return 0;
}

static int run_guest(const struct tiptoe_options *options, const struct vm_options *guest,
		     char *const passed_on[], char *program, bool *has_ended)
{
	size_t option_count = count_of(passed_on), word_count = count_of(options->command);
	char *output = xasprintf("--output=" VM_OUTPUT_DIR "/%s", basename(options->output));
	char *shown = xasprintf("--output-shown=%s", options->output_shown);
	char *start[] = { "tiptoe", "record", "--no-wait", output, shown };
	char **command =
		xcalloc(ARRAY_SIZE(start) + option_count + word_count + 2, sizeof(*command));
	char **next = mempcpy(command, start, sizeof(start));
	int status;

	next = mempcpy(next, passed_on, option_count * sizeof(*next));
	*next++ = "--";
	memcpy(next, options->command, word_count * sizeof(*next));
	*next = program;
	status = vm_run(guest, command, has_ended);
	free(command);
	free(shown);
	free(output);
	return status;
}

/* Whether the recorder could have given a trace that name. */
static bool is_trace_name(const char *name, const char *first)
{
	char *example = paths_of_child(first, 0, 1), *end, *expected;
	size_t stem = 0;
	unsigned long pid, ordinal = 1;
	bool matches;

	/* The two diverge at the pid. */
	while (first[stem] && first[stem] == example[stem])
		stem++;
	stem += !first[stem];
	free(example);
	if (!strcmp(name, first))
		return true;
	if (strlen(name) < stem)
		return false;
	pid = strtoul(name + stem, &end, 10);
	if (*end == '-')
		ordinal = strtoul(end + 1, NULL, 10);
	expected = paths_of_child(first, pid, ordinal);
	matches = !strcmp(name, expected);
	free(expected);
	return matches;
}

static int move_file(const char *scratch, const char *name, const char *to, const char *suffix)
{
	char *from = xasprintf("%s/%s%s", scratch, name, suffix);
	char *target = xasprintf("%s%s", to, suffix);
	struct stat status;
	int result = 0;

	if (!lstat(from, &status) && S_ISREG(status.st_mode))
		result = (*suffix ? 0 : output_keep_old(to)) ?: output_move(from, target);
	free(target);
	free(from);
	return result;
}

static int move_traces(const char *scratch, const char *output)
{
	const char *first = basename(output);
	struct dirent **entries;
	int count = scandir(scratch, &entries, NULL, NULL), result = 0;

	if (count < 0)
		return report_error("cannot read %s: %m", scratch);
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (is_trace_name(name, first)) {
			char *to = xasprintf("%.*s%s", (int)(first - output), output, name);

			result |= move_file(scratch, name, to, "")		?:
					  move_file(scratch, name, to, ".meta") ?:
					  move_file(scratch, name, to, PENDING_SUFFIX);
			free(to);
		}
		free(entries[i]);
	}
	free(entries);
	return result;
}

/* Before they are moved, while the output's name can only be this recording's. */
static void tell_what_is_left(const char *scratch, const char *output)
{
	char *path = xasprintf("%s/%s", scratch, basename(output));
	struct stat status;

	if (lstat(path, &status)) {
		report_warning("the guest was stopped before it had written a trace");
	} else {
		report_warning(
			"the guest was stopped before its recorder had finished, so %s is cut short",
			output);
		report_hint("'tiptoe recover %s' makes a whole trace of what was written", output);
	}
	free(path);
}

/* QEMU inherits the descriptor, so the directory stays ours whatever happens to its name. */
static int make_scratch(char *path)
{
	int fd = mkdtemp(path) ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW) : -1;
	struct stat status;

	if (fd < 0)
		return report_error("cannot create %s: %m", path);
	if (geteuid() || (!fstat(fd, &status) && !status.st_uid))
		return fd;
	close(fd);
	rmdir(path);
	report_error("cannot use %s: it belongs to another user", path);
	return report_hint("--vm needs no root; or give -o a directory where root owns its files");
}

int record_in_guest(const struct tiptoe_options *options, struct vm_options *guest,
		    char *const passed_on[])
{
	char *program = NULL, *program_dir = NULL;
	char *scratch = xasprintf("%s.guest.XXXXXX", options->output);
	int status = share_program(options->command[0], guest, &program, &program_dir), fd = -1;

	if (!status && (output_check(options->output) || (fd = make_scratch(scratch)) < 0))
		status = EXIT_OUR_FAILURE;
	if (!status) {
		char *held = xasprintf("/proc/self/fd/%d/.", fd);
		bool has_ended;

		guest->output_dir = held;
		guest->program_dir = program_dir;
		status = run_guest(options, guest, passed_on, program, &has_ended);
		if (!has_ended && status != EXIT_OUR_FAILURE)
			tell_what_is_left(held, options->output);
		if (move_traces(held, options->output)) {
			report_hint("the traces are still in %s", scratch);
			status = EXIT_OUR_FAILURE;
		} else {
			directory_empty(held);
			rmdir(scratch);
			output_sync_directory(options->output);
		}
		free(held);
		close(fd);
	}
	free(scratch);
	free(program_dir);
	free(program);
	return status;
}
