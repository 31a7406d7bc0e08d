// SPDX-License-Identifier: MIT
#include "gdb/listener.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "gdb/server.h"

int listener_open(unsigned int port)
{
	const struct sockaddr_in address = { AF_INET, htons(port),
					     .sin_addr = { htonl(INADDR_LOOPBACK) } };
	const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;

	if (listener >= 0 && !setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !bind(listener, &address, sizeof(address)) && !listen(listener, 1))
		return listener;
	report_error("cannot listen on port %u: %m", port);
	if (listener >= 0)
		close(listener);
	return report_hint("give another, or 0 for any that is free");
}

/* The owner of the socket at the other end; or -1 if it has been closed, or cannot be told. */
static int64_t user_of_peer(const struct sockaddr_in *own, const struct sockaddr_in *peer)
{
	const struct {
		struct nlmsghdr head;
		struct inet_diag_req_v2 body;
	} request = { { sizeof(request), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST },
		      { AF_INET, IPPROTO_TCP, .idiag_states = UINT32_MAX,
			.id = { peer->sin_port,
				own->sin_port,
				{ peer->sin_addr.s_addr },
				{ own->sin_addr.s_addr },
				.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } } };
	struct {
		struct nlmsghdr head;
		struct inet_diag_msg body;
	} reply = {};
	const int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	if (fd < 0)
		return -1;
	if (send(fd, &request, sizeof(request), 0) > 0)
		recv(fd, &reply, sizeof(reply), 0);
	close(fd);
	/* One that no process holds any more is shown as root's. */
	return reply.head.nlmsg_type == SOCK_DIAG_BY_FAMILY && reply.body.idiag_inode ?
		       (int64_t)reply.body.idiag_uid :
		       -1;
}

static bool is_welcome(const struct sockaddr_in *own, const struct sockaddr_in *peer)
{
	const int64_t user = user_of_peer(own, peer);

	if (!user || user == geteuid())
		return true;
	if (user < 0)
		report_warning("refused a connection whose user cannot be told");
	else
		report_warning("refused a connection from user %jd", (intmax_t)user);
	report_hint("run the client as this server's user, or leave out --listen and use a pipe");
	return false;
}

int listener_serve(struct debuggee *debuggee, int listener)
{
	enum server_ending ending = SERVER_LOST_CLIENT;
	struct sockaddr_in own = {}, peer = {};
	const int on = 1;

	getsockname(listener, &own, &(socklen_t){ sizeof(own) });
	report_note("listening on 127.0.0.1:%u", ntohs(own.sin_port));
	while (ending == SERVER_LOST_CLIENT) {
		const int fd = accept4(listener, &peer, &(socklen_t){ sizeof(peer) }, SOCK_CLOEXEC);

		if (fd < 0 && errno != EINTR && errno != ECONNABORTED)
			return report_error("cannot accept a connection: %m");
		if (fd < 0)
			continue;
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
		if (is_welcome(&own, &peer))
			ending = server_serve(debuggee, fd, fd);
		close(fd);
	}
	return ending == SERVER_FAILED ? -1 : 0;
}
