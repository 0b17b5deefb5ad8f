/* The file methods of schemas/streams.def. Each is a method_fn. */
#pragma once

#include "common/stream/stream.h"

void files_stat(struct stream *stream, const void *request);
void files_list(struct stream *stream, const void *request);
void files_read(struct stream *stream, const void *request);
void files_write(struct stream *stream, const void *request);
void files_make_folder(struct stream *stream, const void *request);
void files_move(struct stream *stream, const void *request);
void files_remove(struct stream *stream, const void *request);
void files_pack(struct stream *stream, const void *request);
void files_unpack(struct stream *stream, const void *request);

void files_watch(struct stream *stream, const void *request);
void files_create_watcher(struct stream *stream, const void *request);
void files_poll_watcher(struct stream *stream, const void *request);
void files_remove_watcher(struct stream *stream, const void *request);
void files_set_change_log(struct stream *stream, const void *request);
void files_list_changes(struct stream *stream, const void *request);
