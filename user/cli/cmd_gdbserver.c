// SPDX-License-Identifier: MIT
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "cli/option_values.h"
#include "cli/replay_options.h"
#include "cli/verbs.h"
#include "gdb/listener.h"
#include "gdb/packet.h"
#include "gdb/server.h"
#include "print/output.h"

static const char doc[] =
	"Serve a trace to a debugger, which can then go both ways in it.\v"
	"It speaks gdb's remote protocol on standard input and output, as in\n"
	"  (gdb) target remote | tiptoe gdbserver trace.bin\n"
	"'monitor help' lists its own commands. 'tiptoe replay' starts gdb with all this set up.\n\n"
	"Exits 0, or 2 if FILE cannot be read or the port cannot be had.";

static const struct argp_option server_options[] = {
	{ "listen", OPTION_OWN, "PORT", 0,
	  "Serve on this port of 127.0.0.1, or with 0 on any, until a client detaches", 0 },
	REPLAY_OPTIONS,
	{},
};

static int open_port(const char *text)
{
	const char *port = text;

	if (!packet_take(&port, "localhost:") && !packet_take(&port, "127.0.0.1:"))
		packet_take(&port, ":");
	if (!strchr(port, ':'))
		return listener_open(value_count("--listen", port, 0, UINT16_MAX));
	report_error("--listen %s: a trace is served only to this machine", text);
	return report_hint("give the port alone, and reach it from elsewhere with 'ssh -L'");
}

static void acknowledge(int number)
{
	(void)number;
	if (write(STDOUT_FILENO, "+", 1) < 0)
		_exit(EXIT_TROUBLE);
}

/* gdb waits only two seconds for a reply, but any byte starts them anew. */
static void keep_client_waiting(bool keeps)
{
	const struct timeval period = { .tv_sec = keeps };

	signal(SIGALRM, acknowledge);
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
}

static int cmd_gdbserver(int argc, char **argv)
{
	static const struct argp argp = { .options = server_options,
					  .parser = replay_parse_option };
	static const struct read_syntax syntax = { .doc = doc, .own = &argp, .lacks_json = true };
	struct replay_options options = {};
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, &options);
	const int listener = options.own ? open_port(options.own) : -1;
	struct debuggee *debuggee;
	int result;

	if (options.own && listener < 0)
		return EXIT_TROUBLE;
	if (!options.own && isatty(STDIN_FILENO)) {
		report_error("standard input is a terminal, and not a debugger");
		report_hint("use 'tiptoe replay', or give --listen PORT");
		return EXIT_TROUBLE;
	}
	keep_client_waiting(!options.own);
	debuggee = replay_open(common, &options);
	keep_client_waiting(false);
	result = options.own ? listener_serve(debuggee, listener) :
			       server_serve(debuggee, STDIN_FILENO, STDOUT_FILENO);
	debuggee_close(debuggee);
	return output_end(result < 0 ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(gdbserver, EXIT_TROUBLE, "serve a trace to gdb, lldb or another debugger");
