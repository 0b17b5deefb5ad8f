/* What the worker asks of a guest before a snapshot and after a restore. */
#pragma once

#include "common/stream/stream.h"

bool bind_setup(struct error *err);

/* Runs all of a first BIND's code, and leaves the guest unbound. */
bool bind_rehearse(struct error *err);

/* Methods: see methods.h. */
void bind_serve(struct stream *stream, const void *request);
void bind_serve_trust(struct stream *stream, const void *request);
void bind_serve_start_template(struct stream *stream, const void *request);
void bind_serve_set_clock(struct stream *stream, const void *request);
void bind_serve_prepare_snapshot(struct stream *stream, const void *request);
void bind_serve_freeze(struct stream *stream, const void *request);
