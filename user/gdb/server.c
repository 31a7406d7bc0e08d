// SPDX-License-Identifier: MIT
#include "gdb/server.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "gdb/client.h"
#include "gdb/debuggee_memory.h"
#include "gdb/proc_files.h"
#include "gdb/target_description.h"
#include "print/output.h"

/* Linux's, on both architectures. */
struct fault_info {
	int32_t number, error, code, padding;
	uint64_t addr, rest[13];
};

static bool offer_features(struct client *client, const char *rest)
{
	client->has_multiprocess = strstr(rest, "multiprocess+");
	client->has_swbreak = strstr(rest, "swbreak+");
	client->has_hwbreak = strstr(rest, "hwbreak+");
	packet_put(&client->reply,
		   "PacketSize=%x;QStartNoAckMode+;ReverseStep+;ReverseContinue+;swbreak+;hwbreak+;"
		   "QPassSignals+;vContSupported+;qXfer:features:read+;qXfer:auxv:read+;"
		   "qXfer:exec-file:read+;qXfer:libraries-svr4:read+;qXfer:threads:read+;"
		   "qXfer:siginfo:read+%s",
		   MAX_PACKET, client->has_multiprocess ? ";multiprocess+" : "");
	return true;
}

static bool stop_acks(struct client *client, const char *rest)
{
	(void)rest;
	client->link.skips_acks = true;
	packet_put(&client->reply, "OK");
	return true;
}

static bool leave(struct client *client, const char *rest)
{
	(void)rest;
	client->has_left = true;
	packet_put(&client->reply, "OK");
	return true;
}

/* Only lldb waits for an answer. */
static bool kill_target(struct client *client, const char *rest)
{
	(void)rest;
	client->has_left = true;
	client->link.is_closed = !client->is_lldb;
	packet_put(&client->reply, "X09");
	return true;
}

static bool read_registers(struct client *client, const char *rest)
{
	target_registers_put(&client->reply, client->debuggee, client->tid, ALL_REGISTERS);
	return !*rest;
}

/* lldb would show the xx of an unknown one as a value. */
static bool read_register(struct client *client, const char *rest)
{
	uint64_t number;

	return packet_take_number(&rest, &number) && number != ALL_REGISTERS &&
	       (target_registers_put(&client->reply, client->debuggee, client->tid, number) ||
		(client->reply.size && !client->is_lldb));
}

/* There is no notation for an unknown byte, so the reply ends before the first. */
static bool read_memory(struct client *client, const char *rest)
{
	uint64_t addr, size;
	uint8_t *bytes;

	if (!packet_take_range(&rest, &addr, &size))
		return false;
	size = MIN(size, MAX_PACKET / 2);
	bytes = xcalloc(size, 1);
	packet_put_hex(&client->reply, bytes, debuggee_read(client->debuggee, addr, bytes, size));
	free(bytes);
	return client->reply.size;
}

static void put_libraries(struct client *client, struct bytes *xml)
{
	struct debuggee *debuggee = client->debuggee;
	struct run_control *control = &client->control;

	library_list_put(xml, &debuggee->libraries, &debuggee->files, control->libraries_moment,
			 !client->is_lldb);
	if (!client->is_lldb)
		library_list_span(&debuggee->libraries, control->libraries_moment,
				  &control->libraries_first, &control->libraries_end);
}

/* The sender of a signal is not recorded, so only a fault has more than its number and code. */
static void put_signal_info(const struct client *client, struct bytes *to)
{
	const struct past_signal *signal = &client->stop.signal;
	const struct fault_info info = { (int32_t)signal->number, 0, (int32_t)signal->code,
					 .addr = signal->addr.value };

	if (client->stop.reason == STOP_SIGNAL && client->tid == signal->tid)
		bytes_append(to, &info,
			     signal->addr.has ? sizeof(info) :
						offsetof(struct fault_info, padding));
}

/* Returns false for an object that we do not have. */
static bool put_object(struct client *client, const char **at, struct bytes *to)
{
	struct debuggee *debuggee = client->debuggee;
	const struct module *program = module_files_program(&debuggee->files);

	if (packet_take(at, "features:read:")) {
		if (packet_take(at, "target.xml"))
			target_description_put(to, debuggee->trace);
	} else if (packet_take(at, "auxv:read:")) {
		proc_put_auxv(to, debuggee);
	} else if (packet_take(at, "exec-file:read:")) {
		if (module_files_get(&debuggee->files, program))
			packet_put(to, "%s", program->path);
	} else if (packet_take(at, "libraries-svr4:read:")) {
		put_libraries(client, to);
	} else if (packet_take(at, "threads:read:")) {
		client_put_threads(client, to);
	} else if (packet_take(at, "siginfo:read:")) {
		put_signal_info(client, to);
	} else {
		return false;
	}
	return true;
}

static bool transfer(struct client *client, const char *rest)
{
	struct bytes object = {};
	uint64_t offset, size;
	bool is_sound;

	if (!put_object(client, &rest, &object))
		return true;
	rest += strcspn(rest, ":");
	is_sound =
		object.size && packet_take(&rest, ":") && packet_take_range(&rest, &offset, &size);
	if (is_sound) {
		offset = MIN(offset, object.size);
		size = MIN(MIN(size, MAX_PACKET / 2), object.size - offset);
		packet_put(&client->reply, offset + size < object.size ? "m" : "l");
		bytes_append(&client->reply, object.data + offset, size);
	}
	free(object.data);
	return is_sound;
}

static bool use_file(struct client *client, const char *rest)
{
	host_io_answer(&client->io, client->debuggee, rest, &client->reply);
	return true;
}

static bool run_command(struct client *client, const char *rest)
{
	const uint64_t before = client->debuggee->place.n;
	char *line = packet_take_hex(&rest), *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		out_of_memory();
	output_divert(stream);
	monitor_run(&client->monitor, client->tid, line);
	output_divert(NULL);
	fclose(stream);
	packet_send_output(&client->link, text);
	/* The client remembers which thread it chose, so that stays, whichever has stopped. */
	if (before != client->debuggee->place.n)
		client->stop = (struct stop_event){ .reason = STOP_STEPPED };
	packet_put(&client->reply, "OK");
	free(text);
	free(line);
	return true;
}

static void put_machine(struct client *client)
{
	const struct arch *arch = client->debuggee->trace->arch;

	packet_put(&client->reply, "triple:");
	packet_put_hex(&client->reply, target_triple(arch), strlen(target_triple(arch)));
	packet_put(&client->reply, ";ptrsize:%u;endian:little;", arch->word_size);
}

static bool describe_host(struct client *client, const char *rest)
{
	const struct trace *trace = client->debuggee->trace;

	(void)rest;
	client->is_lldb = true;
	put_machine(client);
	if (trace->arch->has_nzcv && timeline_pac_mask(trace))
		packet_put(&client->reply, "addressing_bits:%d;",
			   __builtin_ctzll(timeline_pac_mask(trace)));
	packet_put(&client->reply, "watchpoint_exceptions_received:after;");
	return true;
}

static bool describe_process(struct client *client, const char *rest)
{
	(void)rest;
	put_machine(client);
	packet_put(&client->reply, "pid:%" PRIx64 ";ostype:linux;", client->debuggee->pid);
	return true;
}

static bool describe_region(struct client *client, const char *rest)
{
	struct memory_layout layout = {};
	struct meta_mapping mapping;
	uint64_t addr;

	if (!packet_take_number(&rest, &addr))
		return false;
	proc_layout(client->debuggee, &layout);
	mapping = memory_layout_at(&layout, addr & client->debuggee->trace->arch->address_mask);
	packet_put(&client->reply, "start:%" PRIx64 ";size:%" PRIx64 ";", mapping.start,
		   mapping.end - mapping.start);
	if (*mapping.rights) {
		packet_put(&client->reply, "permissions:");
		for (const char *right = "rwx"; *right; right++)
			bytes_append(&client->reply, right, !!strchr(mapping.rights, *right));
		packet_put(&client->reply, ";name:");
		packet_put_hex(&client->reply, mapping.path, strlen(mapping.path));
		packet_put(&client->reply, ";");
	}
	memory_layout_free(&layout);
	return true;
}

/* The first that a packet begins with counts. */
static const struct packet_kind {
	const char *name;
	client_handler *handle;
	const char *reply; /* without a handler */
} kinds[] = {
	{ "?", client_tell_stop, NULL },
	{ "b", client_go_back, NULL },
	{ "c", client_continue, NULL },
	{ "C", client_continue, NULL },
	{ "D", leave, NULL },
	{ "g", read_registers, NULL },
	{ "G", NULL, "E01" },
	{ "H", client_choose_thread, NULL },
	{ "k", kill_target, NULL },
	{ "m", read_memory, NULL },
	{ "M", NULL, "E01" },
	{ "p", read_register, NULL },
	{ "P", NULL, "E01" },
	{ "qAttached", NULL, "1" },
	{ "qCRC", NULL, "" },
	{ "qC", client_tell_thread, NULL },
	{ "qfThreadInfo", client_list_threads, NULL },
	{ "qGetTLSAddr:", client_find_storage, NULL },
	{ "qHostInfo", describe_host, NULL },
	{ "qMemoryRegionInfo:", describe_region, NULL },
	{ "qProcessInfoPID", NULL, "" },
	{ "qProcessInfo", describe_process, NULL },
	{ "qRcmd,", run_command, NULL },
	{ "qsThreadInfo", NULL, "l" },
	{ "qSupported", offer_features, NULL },
	{ "qThreadStopInfo", client_tell_thread_stop, NULL },
	{ "qXfer:", transfer, NULL },
	{ "QPassSignals:", client_pass_signals, NULL },
	{ "QStartNoAckMode", stop_acks, NULL },
	{ "s", client_step, NULL },
	{ "S", client_step, NULL },
	{ "T", client_check_thread, NULL },
	{ "vCont?", NULL, "vCont;c;C;s;S" },
	{ "vCont", client_resume, NULL },
	{ "vFile:", use_file, NULL },
	{ "vKill", leave, NULL },
	{ "X", NULL, "E01" },
	{ "z", client_remove, NULL },
	{ "Z", client_insert, NULL },
};

static void answer(struct client *client, const char *request)
{
	const struct packet_kind *kind = kinds, *end = kinds + ARRAY_SIZE(kinds);
	struct timeline *timeline = client->debuggee->timeline;

	client->reply.size = 0;
	timeline->has_given_up = false;
	while (kind < end && !packet_take(&request, kind->name))
		kind++;
	if (kind < end && !kind->handle) {
		packet_put(&client->reply, "%s", kind->reply);
	} else if ((kind < end && !kind->handle(client, request)) ||
		   timeline_has_failed(timeline)) {
		client->reply.size = 0;
		packet_put(&client->reply, "E01");
	}
	packet_send(&client->link, &client->reply);
}

static bool is_interrupted(void *link)
{
	return packet_is_interrupted(link);
}

enum server_ending server_serve(struct debuggee *debuggee, int in, int out)
{
	struct timeline *timeline = debuggee->timeline;
	struct client client = { debuggee,
				 { in, .out = out },
				 .control = { debuggee, .libraries_moment = debuggee->place.n },
				 .monitor = { .control = &client.control },
				 .tid = debuggee->place.tid,
				 .resumed_tid = ANY_THREAD };
	const char *request;

	timeline->is_cancelled = is_interrupted;
	timeline->context = &client.link;
	while (!client.has_left && !timeline_has_failed(timeline) &&
	       (request = packet_receive(&client.link)))
		answer(&client, request);
	timeline->is_cancelled = NULL;
	timeline->context = NULL;
	host_io_free(&client.io);
	run_control_free(&client.control);
	packet_link_free(&client.link);
	free(client.reply.data);
	if (timeline_has_failed(timeline))
		return SERVER_FAILED;
	return client.has_left ? SERVER_WAS_DISMISSED : SERVER_LOST_CLIENT;
}
