/* A download or an upload of any size, as calls that wait. The loop runs only inside them, so
 * memory stays flat however slow the other side of the copy is. */
#pragma once

#include "transfer.h"

struct bulk;

#define AUTO_BULK __attribute__((cleanup(bulk_release))) struct bulk

struct bulk *bulk_open(const struct request *request);

/* The response's next bytes, which last until the next read; none at its proper end. */
bool bulk_read(struct bulk *bulk, struct bytes *bytes, struct error *err);

bool bulk_write(struct bulk *bulk, struct bytes bytes, struct error *err);

/* Ends the upload, if there is one, and waits for the end of the response. */
bool bulk_finish(struct bulk *bulk, struct error *err);

/* The server sees an upload that was not finished as broken. */
void bulk_release(struct bulk **bulk);
