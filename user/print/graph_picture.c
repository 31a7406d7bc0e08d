// SPDX-License-Identifier: MIT
/* Graphviz runs as a program of its own, so that it can be stopped and is needed only for this. */
#include <endian.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "print/graph_output.h"
#include "print/progress.h"
#include "util/alloc.h"
#include "util/exit_status.h"

#define MAX_LAYOUT_SECONDS 15
#define MAX_LAYOUT_BYTES (1UL << 30)
#define POLL_MICROSECONDS 10000

/* In inches, of 96 pixels. A larger bitmap would take gigabytes; PDF has a limit of its own. */
#define PNG_SIZE "-Gsize=80,80"
#define PNG_PIXELS (80 * 96 - 1)
#define PDF_SIZE "-Gsize=199,199"

static int hint_at_narrowing(void)
{
	return report_hint("narrow it with --function, --module, --tid, or --from and --count; "
			   "'tiptoe info --stats' shows what is hot; or write .dot or .json");
}

int graph_report_too_large(void)
{
	progress_clear();
	report_error("the graph is too large to lay out: the limits are %d blocks, %d edges and "
		     "%d lines of text",
		     PICTURE_MAX_NODES, PICTURE_MAX_EDGES, PICTURE_MAX_LINES);
	return hint_at_narrowing();
}

static bool is_too_large(const struct graph *graph, const struct graph_style *style)
{
	size_t lines = 0;

	for (size_t i = 0; style->has_text && i < graph->node_count; i++)
		lines += MIN(graph->nodes[i].length, PICTURE_BLOCK_LINES);
	return graph->node_count > PICTURE_MAX_NODES || graph->edge_count > PICTURE_MAX_EDGES ||
	       lines > PICTURE_MAX_LINES;
}

static _Noreturn void become_dot(const char *format, FILE *source, FILE *picture, FILE *messages)
{
	const char *argv[] = { "dot", "-q", "-T", format, NULL, NULL };

	if (strcmp(format, "svg") != 0)
		argv[4] = strcmp(format, "png") ? PDF_SIZE : PNG_SIZE;

	dup2(fileno(source), STDIN_FILENO);
	dup2(fileno(picture), STDOUT_FILENO);
	dup2(fileno(messages), STDERR_FILENO);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	setrlimit(RLIMIT_DATA, &(struct rlimit){ MAX_LAYOUT_BYTES, MAX_LAYOUT_BYTES });
	/* Time on a CPU, so that a busy machine draws the same graphs. */
	setrlimit(RLIMIT_CPU, &(struct rlimit){ MAX_LAYOUT_SECONDS, MAX_LAYOUT_SECONDS + 1 });
	execvp(argv[0], (char **)argv);
	_exit(EXIT_NOT_FOUND);
}

static int report_failure(int status, FILE *messages)
{
	char line[200] = "it gave no reason";

	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_FOUND) {
		report_error("pictures need Graphviz, and its program 'dot' cannot be run");
		return report_hint("install it (apt install graphviz), or write .dot or .json");
	}
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXCPU) {
		report_error("the graph is too large to lay out: Graphviz took over %d seconds",
			     MAX_LAYOUT_SECONDS);
		return hint_at_narrowing();
	}
	rewind(messages);
	if (fgets(line, sizeof(line), messages))
		line[strcspn(line, "\n")] = '\0';
	report_error("Graphviz failed: %s",
		     WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : line);
	return hint_at_narrowing();
}

static int run_dot(const char *format, FILE *source, FILE *picture, FILE *messages)
{
	int status = 0;
	pid_t pid;

	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (pid < 0)
		return report_error("cannot start Graphviz: %s", strerror(errno));
	if (!pid)
		become_dot(format, source, picture, messages);
	while (!waitpid(pid, &status, WNOHANG)) {
		progress_show("laying out", 0, 0);
		usleep(POLL_MICROSECONDS);
	}
	progress_clear();
	return status ? report_failure(status, messages) : 0;
}

static void warn_if_shrunk(FILE *png)
{
	uint32_t words[6]; /* the width and the height come last */

	rewind(png);
	if (fread(words, sizeof(words), 1, png) &&
	    (be32toh(words[4]) >= PNG_PIXELS || be32toh(words[5]) >= PNG_PIXELS))
		report_warning("the picture was shrunk to fit; .svg and .pdf keep its text sharp");
}

static FILE *memory_file(void)
{
	FILE *stream = fdopen(memfd_create("graph", MFD_CLOEXEC), "w+");

	if (!stream)
		out_of_memory();
	return stream;
}

const char *graph_format(const char *output, bool json)
{
	static const char *const formats[] = { "json", "dot", "svg", "png", "pdf" };
	const char *suffix = strrchr(basename(output), '.');

	if (!strcmp(output, "-"))
		return json ? "json" : "dot";
	for (size_t i = 0; suffix && i < ARRAY_SIZE(formats); i++) {
		if (strcasecmp(suffix + 1, formats[i]) != 0)
			continue;
		if (!json || !i)
			return formats[i];
		report_error("--json does not go with the name %s", output);
		report_hint("leave --json out, or name a .json file");
		return NULL;
	}
	if (json)
		return "json";
	report_error("the name %s does not tell the format", output);
	report_hint("end it in .svg, .png, .pdf, .dot or .json");
	return NULL;
}

struct styled_graph {
	const struct graph *graph;
	const struct graph_style *style;
};

static void write_styled(const void *context, FILE *stream)
{
	const struct styled_graph *styled = context;

	graph_write_dot(styled->graph, styled->style, stream);
}

int graph_write_picture(const struct graph *graph, const struct graph_style *style,
			const char *format, FILE *stream)
{
	if (is_too_large(graph, style))
		return graph_report_too_large();
	return graph_draw(write_styled, &(struct styled_graph){ graph, style }, format, stream);
}

int graph_draw(void (*write)(const void *context, FILE *stream), const void *context,
	       const char *format, FILE *stream)
{
	FILE *source, *picture, *messages;
	char piece[BUFSIZ];
	size_t size;
	int result;

	source = memory_file();
	picture = memory_file();
	messages = memory_file();
	write(context, source);
	rewind(source);
	result = run_dot(format, source, picture, messages);
	if (!result && !strcmp(format, "png"))
		warn_if_shrunk(picture);
	/* Graphviz does not notice a full disk, so the writing is ours. */
	rewind(picture);
	while (!result && (size = fread(piece, 1, sizeof(piece), picture)))
		fwrite(piece, 1, size, stream);
	fclose(source);
	fclose(picture);
	fclose(messages);
	return result;
}
