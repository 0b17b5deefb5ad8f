/* Folders as streamed tar archives, with names relative to the folder. */
#pragma once

#include "context/ignore.h"

/* Gives the next bytes, which last until its next call; none at the end. */
typedef bool (*tar_source_fn)(void *context, struct bytes *bytes, struct error *err);
typedef bool (*tar_sink_fn)(void *context, struct bytes bytes, struct error *err);

/* Takes files, folders and symbolic links, which it does not follow. Anything else is noted and
 * left out. */
bool tar_pack(const char *folder, tar_sink_fn sink, void *context, struct error *err);

/* The same, without what the rules exclude. */
bool tar_pack_except(const char *folder, const struct ignore_rules *rules, tar_sink_fn sink,
                     void *context, struct error *err);

/* The archive may be hostile: nothing outside `folder` is touched, and each file appears whole or
 * not at all. Owners, setuid bits and devices are left out. */
bool tar_unpack(int folder, tar_source_fn source, void *context, struct error *err);

/* Opens a folder within another, making it if need be. It refuses a symbolic link. */
int folder_enter(int parent, const char *name, unsigned mode, struct error *err);
