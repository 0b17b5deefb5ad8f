#pragma once

#include "tar_file.h"

/* Unpacks into `folder`, inside a jail. A name with `..` stays in that folder. In a layer,
 * whiteouts remove what earlier layers left. */
bool unpack_tar(struct tar_file *tar, const char *folder, bool is_layer, struct error *err);
