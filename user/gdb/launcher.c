// SPDX-License-Identifier: MIT
#include "gdb/launcher.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gdb/function_file.h"
#include "gdb/server.h"
#include "util/directory.h"

#define SIGNAL_STATUS 128

extern const char launcher_script[];
__asm__(".pushsection .rodata\n"
	".hidden launcher_script\n"
	".globl launcher_script\n"
	"launcher_script: .incbin \"user/gdb/replay.py\"\n"
	".byte 0\n"
	".popsection");

/* Each has its `symbols` file and its `slide`; and the `module` to which gdb should attach it. */
static json_t *write_function_files(struct debuggee *debuggee, const char *directory)
{
	json_t *list = json_array();
	const struct module *module;
	size_t count;
	struct logged_function *functions =
		frame_reader_functions(debuggee->timeline->frames, &count);

	STAILQ_FOREACH(module, &debuggee->trace->modules.list, link) {
		const struct module_file *file = module_files_get(&debuggee->files, module);
		char *name = xasprintf("functions-%zu", module->index);
		char *path = xasprintf("%s/%s", directory, name);
		const int result =
			debuggee->trace->arch->word_size == sizeof(uint64_t) ?
				function_file_write(debuggee, module, functions, count, path) :
				0;

		if (result > 0)
			json_array_append_new(
				list,
				json_pack("{ss so ss?}", "symbols", name, "slide",
					  json_hex(module->slide), "module",
					  file && file->image.text_size ? module->path : NULL));
		free(path);
		free(name);
		if (result < 0) {
			json_decref(list);
			list = NULL;
			break;
		}
	}
	free(functions);
	return list;
}

/* Takes over @text. */
static int write_text(const char *directory, const char *name, char *text)
{
	char *path = xasprintf("%s/%s", directory, name);
	FILE *file = fopen(path, "we");
	const bool is_put = file && fputs(text, file) != EOF;
	const int result =
		file && !fclose(file) && is_put ? 0 : report_error("cannot write %s: %m", path);

	free(path);
	free(text);
	return result;
}

static int write_files(struct debuggee *debuggee, const char *directory)
{
	json_t *functions = write_function_files(debuggee, directory), *roots, *settings;
	int result;

	if (!functions)
		return -1;
	roots = json_array();
	for (size_t i = 0; i < debuggee->files.root_count; i++)
		json_array_append_new(roots, json_string(debuggee->files.roots[i]));
	settings = json_pack("{so so}", "functions", functions, "roots", roots);
	result = write_text(directory, "settings.json", json_dumps(settings, JSON_ENSURE_ASCII)) ?:
			 write_text(directory, "replay.py", xstrdup(launcher_script));
	json_decref(settings);
	return result;
}

/* Returns the server's pid, or -1. Only this user can enter @directory. */
static pid_t start_server(struct debuggee *debuggee, const char *directory)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	pid_t pid = -1;

	errno = ENAMETOOLONG;
	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", directory) >=
		    (int)sizeof(address.sun_path) ||
	    bind(listener, &address, sizeof(address)) || listen(listener, 1) ||
	    (pid = fork()) < 0) {
		report_error("cannot start a server in %s: %m", directory);
		report_hint("set TMPDIR to another directory");
	}
	if (!pid) {
		int fd;

		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while ((fd = accept(listener, NULL, NULL)) >= 0 &&
		       server_serve(debuggee, fd, fd) != SERVER_FAILED)
			close(fd);
		_exit(1);
	}
	close(listener);
	return pid;
}

static int spawn(pid_t *pid, const char *gdb, char **argv)
{
	posix_spawnattr_t attributes;
	sigset_t all;
	int error;

	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
	argv[0] = (char *)gdb;
	error = posix_spawnp(pid, gdb, NULL, &attributes, argv, environ);
	posix_spawnattr_destroy(&attributes);
	return error;
}

static pid_t gdb_pid;

static void pass_on(int number)
{
	if (gdb_pid)
		kill(gdb_pid, number);
}

static int run_gdb(const char *gdb, const char *directory, char *const *arguments)
{
	size_t count = 0;
	char **argv;
	int error, status = 0;

	while (arguments[count])
		count++;
	argv = xcalloc(count + 5, sizeof(*argv));
	argv[1] = "-q";
	argv[2] = "-x";
	argv[3] = xasprintf("%s/replay.py", directory);
	memcpy(argv + 4, arguments, count * sizeof(*argv));
	/* Debian's plain gdb knows only the machine's own architecture. */
	error = spawn(&gdb_pid, gdb ?: "gdb-multiarch", argv);
	if (error == ENOENT && !gdb)
		error = spawn(&gdb_pid, "gdb", argv);
	free(argv[3]);
	free(argv);
	if (error) {
		report_error("cannot run %s: %s", gdb ?: "gdb-multiarch or gdb", strerror(error));
		return report_hint("install gdb-multiarch, or name a gdb with --gdb");
	}
	signal(SIGTERM, pass_on);
	signal(SIGHUP, pass_on);
	TEMP_FAILURE_RETRY(waitpid(gdb_pid, &status, 0));
	gdb_pid = 0;
	return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS + WTERMSIG(status);
}

int launcher_run(struct debuggee *debuggee, const char *gdb, char *const *arguments)
{
	char *directory = xasprintf("%s/tiptoe-replay-XXXXXX", directory_for_temporaries());
	int result = -1;
	pid_t server;

	if (!mkdtemp(directory)) {
		report_error("cannot make a directory in %s: %m", directory_for_temporaries());
		free(directory);
		return report_hint("set TMPDIR to another");
	}
	/* The terminal's keys are for gdb. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	if (!write_files(debuggee, directory) && (server = start_server(debuggee, directory)) > 0) {
		result = run_gdb(gdb, directory, arguments);
		kill(server, SIGKILL);
		waitpid(server, NULL, 0);
	}
	directory_empty(directory);
	rmdir(directory);
	free(directory);
	return result;
}
