/* A guest's DNS, over UDP and TCP, to whichever address it was sent. Past the sandbox's rate,
 * queries are left unread until it allows them. */
#pragma once

struct dns_socket;
struct flow;
struct sandbox;

/* Both take `fd`. */
struct dns_socket *dns_socket_open(struct sandbox *sandbox, int fd);
void dns_stream_open(struct flow *flow, int fd);

/* Takes NULL. */
void dns_socket_close(struct dns_socket *server);
