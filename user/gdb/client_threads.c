// SPDX-License-Identifier: MIT
/* The packets about threads. */
#include <inttypes.h>
#include <stdlib.h>

#include "gdb/client.h"
#include "gdb/thread_storage.h"

void client_put_thread(struct client *client, struct bytes *to, uint64_t tid)
{
	if (client->has_multiprocess)
		packet_put(to, "p%" PRIx64 ".", client->debuggee->pid);
	packet_put(to, "%" PRIx64, debuggee_thread_id(tid));
}

bool client_take_thread(struct client *client, const char **at, uint64_t *tid)
{
	struct thread_summary *threads;
	uint64_t id = 0;
	size_t count;

	*tid = ANY_THREAD;
	if (packet_take(at, "p")) {
		if (!packet_take(at, "-1") && !packet_take_number(at, &id))
			return false;
		if (!packet_take(at, "."))
			return true;
	}
	if (packet_take(at, "-1"))
		return true;
	if (!packet_take_number(at, &id))
		return false;
	if (id == debuggee_thread_id(client->debuggee->place.tid))
		*tid = client->debuggee->place.tid;
	if (!id || *tid != ANY_THREAD)
		return true;
	threads = debuggee_threads(client->debuggee, &count);
	for (size_t i = 0; i < count; i++)
		*tid = debuggee_thread_id(threads[i].tid) == id ? threads[i].tid : *tid;
	free(threads);
	return *tid != ANY_THREAD;
}

bool client_choose_thread(struct client *client, const char *rest)
{
	const bool is_for_resuming = packet_take(&rest, "c");
	uint64_t tid;

	if ((!is_for_resuming && !packet_take(&rest, "g")) ||
	    !client_take_thread(client, &rest, &tid))
		return false;
	if (is_for_resuming)
		client->resumed_tid = tid;
	else if (tid != ANY_THREAD)
		client->tid = tid;
	packet_put(&client->reply, "OK");
	return true;
}

bool client_check_thread(struct client *client, const char *rest)
{
	packet_put(&client->reply, "OK");
	return client_take_thread(client, &rest, &(uint64_t){ 0 });
}

bool client_tell_thread(struct client *client, const char *rest)
{
	(void)rest;
	packet_put(&client->reply, "QC");
	client_put_thread(client, &client->reply, client->tid);
	return true;
}

bool client_list_threads(struct client *client, const char *rest)
{
	size_t count;
	struct thread_summary *threads = debuggee_threads(client->debuggee, &count);

	(void)rest;
	for (size_t i = 0; i < count; i++) {
		packet_put(&client->reply, i ? "," : "m");
		client_put_thread(client, &client->reply, threads[i].tid);
	}
	free(threads);
	return true;
}

void client_put_threads(struct client *client, struct bytes *xml)
{
	struct debuggee *debuggee = client->debuggee;
	size_t count;
	struct thread_summary *threads = debuggee_threads(debuggee, &count);

	packet_put(xml, "<threads>\n");
	for (size_t i = 0; i < count; i++) {
		struct thread_registers registers = {};

		if (debuggee->trace->is_scoped)
			debuggee_registers(debuggee, threads[i].tid, &registers);
		packet_put(xml, "<thread id=\"");
		client_put_thread(client, xml, threads[i].tid);
		if (*threads[i].name)
			packet_put(xml, "\" name=\"");
		packet_put_xml(xml, threads[i].name);
		packet_put(xml, "\">%s</thread>\n",
			   registers.is_outside ? "as it left the recorded code" : "");
	}
	packet_put(xml, "</threads>\n");
	free(threads);
}

bool client_find_storage(struct client *client, const char *rest)
{
	struct debuggee *debuggee = client->debuggee;
	const struct module *module;
	uint64_t tid, offset, handle;
	struct optional start;

	if (!client_take_thread(client, &rest, &tid) || !packet_take(&rest, ",") ||
	    !packet_take_range(&rest, &offset, &handle))
		return false;
	/* A static program has no link map. */
	STAILQ_FOREACH(module, &debuggee->trace->modules.list, link)
		if (handle ? library_handle(module) == handle : module->is_main)
			break;
	start = thread_storage_find(debuggee, tid == ANY_THREAD ? client->tid : tid, module);
	packet_put(&client->reply, "%" PRIx64, start.value + offset);
	return start.has;
}
