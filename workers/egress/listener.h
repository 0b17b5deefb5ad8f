/* The socket that all of a guest's TCP is redirected to. It alone says whose a connection is. */
#pragma once

struct listener;
struct sandbox;

/* Takes `fd`. */
struct listener *listener_open(struct sandbox *sandbox, int fd);

/* Takes NULL. Connections that it has accepted go on. */
void listener_close(struct listener *listener);
