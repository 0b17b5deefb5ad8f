/* The body of POST /files: one file as it is, or a form of several, and either perhaps gzipped. */
#pragma once

#include "web/request.h"

/* Writes each file as `model` says, whose text is borrowed for as long as the request lives. If its
 * path is empty, the form's file names are the paths. Needs request->guest, and ends the request.
 */
void envd_upload(struct request *request, const struct file_write_request *model);
