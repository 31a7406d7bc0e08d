// SPDX-License-Identifier: MIT
/* The packets that set breakpoints and move, and the replies that say where it stopped. */
#include <inttypes.h>
#include <stdlib.h>

#include "gdb/client.h"

#define GDB_SIGINT 2
#define GDB_SIGTRAP 5
#define GDB_SIGNAL_UNKNOWN 143

/* The protocol has numbers of its own. */
static unsigned int signal_for(uint64_t number)
{
	static const uint8_t numbers[] = {
		[SIGBUS] = 10,	[SIGUSR1] = 30,	 [SIGUSR2] = 31, [SIGSTKFLT] = GDB_SIGNAL_UNKNOWN,
		[SIGCHLD] = 20, [SIGCONT] = 19,	 [SIGSTOP] = 17, [SIGTSTP] = 18,
		[SIGURG] = 16,	[SIGIO] = 23,	 [SIGPWR] = 32,	 [SIGSYS] = 12,
		[32] = 77,	[NSIG - 1] = 78,
	};

	if (!number || number >= NSIG)
		return GDB_SIGNAL_UNKNOWN;
	return numbers[number] ?: number > 32 ? number + 12 : number;
}

bool client_pass_signals(struct client *client, const char *rest)
{
	uint64_t listed;

	memset(client->control.passes, 0, sizeof(client->control.passes));
	for (; packet_take_number(&rest, &listed); packet_take(&rest, ";"))
		for (int number = 1; number < NSIG; number++)
			client->control.passes[number] |= signal_for(number) == listed;
	packet_put(&client->reply, "OK");
	return !*rest;
}

static void put_breakpoint(struct client *client, const struct stop_event *stop)
{
	static const char *const words[] = { "swbreak", "hwbreak", "watch", "rwatch", "awatch" };

	if (stop->type > BREAK_HARDWARE)
		packet_put(&client->reply, "%s:%" PRIx64 ";", words[stop->type], stop->addr);
	else if (client->is_lldb)
		packet_put(&client->reply, "reason:breakpoint;");
	else if (stop->type == BREAK_HARDWARE ? client->has_hwbreak : client->has_swbreak)
		packet_put(&client->reply, "%s:;", words[stop->type]);
}

bool client_tell_stop(struct client *client, const char *rest)
{
	const struct stop_event *stop = &client->stop;
	struct bytes *reply = &client->reply;

	(void)rest;
	packet_put(reply, "T%02xthread:",
		   stop->reason == STOP_SIGNAL	    ? signal_for(stop->signal.number) :
		   stop->reason == STOP_INTERRUPTED ? GDB_SIGINT :
						      GDB_SIGTRAP);
	client_put_thread(client, reply, client->debuggee->place.tid);
	packet_put(reply, ";");
	if (stop->reason == STOP_BREAKPOINT)
		put_breakpoint(client, stop);
	else if (stop->reason == STOP_FOR_LIBRARIES)
		packet_put(reply, "library:;");
	else if (stop->reason == STOP_AT_BEGIN || stop->reason == STOP_AT_END)
		packet_put(reply, "replaylog:%s;", stop->reason == STOP_AT_END ? "end" : "begin");
	return true;
}

bool client_tell_thread_stop(struct client *client, const char *rest)
{
	uint64_t tid;

	if (!client_take_thread(client, &rest, &tid))
		return false;
	if (tid == client->debuggee->place.tid || tid == ANY_THREAD)
		return client_tell_stop(client, rest);
	packet_put(&client->reply, "T00thread:");
	client_put_thread(client, &client->reply, tid);
	packet_put(&client->reply, ";");
	return true;
}

static void explain_signal(struct client *client)
{
	struct debuggee *debuggee = client->debuggee;
	const uint64_t pc = client->stop.signal.pc;
	const struct address_map *map = timeline_modules(debuggee->timeline, debuggee->place.n);
	char *place = location_describe(ranges_get(&map->ranges, pc), pc);
	char *text = xasprintf("tiptoe: the signal came at %s. The registers are as the thread's "
			       "last recorded instruction left them.\n",
			       place);
	struct thread_registers registers;

	/* A system call that is to be restarted is one instruction back. */
	if (debuggee_registers(debuggee, client->tid, &registers) &&
	    registers.pc - pc > sizeof(uint32_t))
		packet_send_output(&client->link, text);
	free(text);
	free(place);
}

static bool move(struct client *client, bool steps, uint64_t tid, bool backwards)
{
	struct run_control *control = &client->control;

	backwards ^= client->monitor.is_reversed;
	/* gdb takes a further step by itself, which would go the wrong way in lldb. */
	control->stops_before_access = client->debuggee->trace->arch->has_nzcv && !client->is_lldb;
	client->stop = steps ? run_control_step(control, tid == ANY_THREAD ? client->tid : tid,
						backwards) :
			       run_control_continue(control, tid, backwards);
	client->tid = client->debuggee->place.tid;
	if (client->stop.reason == STOP_SIGNAL)
		explain_signal(client);
	return client_tell_stop(client, "");
}

bool client_step(struct client *client, const char *rest)
{
	(void)rest;
	return move(client, true, client->resumed_tid, false);
}

bool client_continue(struct client *client, const char *rest)
{
	(void)rest;
	return move(client, false, client->resumed_tid, false);
}

bool client_go_back(struct client *client, const char *rest)
{
	return (!strcmp(rest, "s") || !strcmp(rest, "c")) &&
	       move(client, *rest == 's', client->resumed_tid, true);
}

/* A signal that is given is ignored: what the target got is in the trace. */
bool client_resume(struct client *client, const char *rest)
{
	uint64_t tid = ANY_THREAD;
	size_t count = 0;

	for (; packet_take(&rest, ";"); count++) {
		const bool steps = *rest == 's' || *rest == 'S';

		if ((packet_take(&rest, "C") || packet_take(&rest, "S")) ?
			    !packet_take_number(&rest, &tid) :
			    !packet_take(&rest, "c") && !packet_take(&rest, "s"))
			return false;
		tid = ANY_THREAD;
		/* A thread that has gone since the client last looked matters only to a step. */
		if (packet_take(&rest, ":") && !client_take_thread(client, &rest, &tid) && steps)
			return false;
		if (steps)
			return move(client, true, tid, false);
	}
	return count && !*rest && move(client, false, count > 1 ? ANY_THREAD : tid, false);
}

static bool set_breakpoint(struct client *client, const char *rest, bool is_set)
{
	uint64_t type, addr, size;

	if (!packet_take_number(&rest, &type) || !packet_take(&rest, ",") ||
	    !packet_take_range(&rest, &addr, &size))
		return false;
	if (type < BREAKPOINT_TYPES) {
		run_control_set_breakpoint(&client->control, type, addr, size, is_set);
		packet_put(&client->reply, "OK");
	}
	return true;
}

bool client_insert(struct client *client, const char *rest)
{
	return set_breakpoint(client, rest, true);
}

bool client_remove(struct client *client, const char *rest)
{
	return set_breakpoint(client, rest, false);
}
