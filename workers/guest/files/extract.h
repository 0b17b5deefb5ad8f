/* Unpacks a tar into a folder. Nothing lands outside that folder, whatever names and links the
 * archive holds; each file appears whole or not at all; and existing folders are left as they are.
 */
#pragma once

#include "sandbox/user.h"
#include "schemas/messages.h"

/* Reads `source` to its end, and so blocks for as long as that takes. Adds to `totals`. */
bool extract_tar(int source, const char *folder, const struct user *owner,
                 struct unpack_reply *totals, struct error *err);
