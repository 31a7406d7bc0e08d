/* SPDX-License-Identifier: MIT */
/* For the files here: what the server knows of its client. */
#ifndef TIPTOE_CLIENT_H
#define TIPTOE_CLIENT_H

#include "gdb/host_io.h"
#include "gdb/monitor.h"
#include "gdb/packet.h"

struct client {
	struct debuggee *debuggee;
	struct packet_link link;
	struct bytes reply;
	struct run_control control;
	struct monitor monitor;
	struct host_io io;

	bool has_multiprocess, has_swbreak, has_hwbreak, is_lldb;
	uint64_t tid; /* whose registers are meant */
	uint64_t resumed_tid; /* or ANY_THREAD */
	struct stop_event stop;
	bool has_left;
};

/* Each of these gets what follows the packet's name. It returns false if that makes no sense. */
typedef bool client_handler(struct client *client, const char *rest);

/* client_threads.c */
void client_put_thread(struct client *client, struct bytes *to, uint64_t tid);
/* ANY_THREAD for all of them or any. Returns false unless it lives. */
bool client_take_thread(struct client *client, const char **at, uint64_t *tid);
void client_put_threads(struct client *client, struct bytes *xml);
client_handler client_choose_thread, client_check_thread, client_tell_thread, client_list_threads,
	client_find_storage;

/* client_motion.c */
client_handler client_tell_stop, client_tell_thread_stop, client_resume, client_step,
	client_continue, client_go_back, client_insert, client_remove, client_pass_signals;

#endif
