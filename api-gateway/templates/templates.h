/* Templates, their builds and their pools: the native routes, and what E2B's share with them. */
#pragma once

#include "web/router.h"

enum {
    BUILD_BODY_MAX = 4 * MIB,
};

extern const struct route template_routes[];
extern const struct route pool_routes[];
extern const struct route upload_routes[];
extern const struct route build_routes[];
extern const struct route build_log_routes[];

/* Streams the body of a BODY_STREAMED request into the blob store, as request->tenant's upload
 * `hex`. With `is_digest`, a body that has another SHA-256 is refused. The reply is an
 * object_record, and the context is the request. */
void upload_receive(struct request *request, const char *hex, bool is_digest, reply_fn done);

/* A page of a build's log. The record was read first: if that has ended, the log is whole. */
struct build_log_page {
    const struct build_record *build;
    struct build_line_list lines;
};

/* Completes with a build_log_page of the lines after the first `after`. Use one reader for each
 * request. */
struct build_reader *build_reader_new(struct request *request, const char *build_id, reply_fn done);
void build_reader_read(struct build_reader *reader, uint64_t after, size_t limit);

/* Reads a native request for a build, but for its id and tenant. It borrows from the request. */
bool build_read_request(struct request *request, struct build_request *wish, struct error *err);

/* NAME:TAG and any further tags; with no tag at all, the latest. */
bool build_read_name(struct request *request, const char *name, struct build_record *build,
                     struct error *err);

json_t *view_build(const struct build_record *build);

/* `resources`, of a build or a pool. */
bool template_read_sizes(const json_t *body, uint64_t *vcpus, uint64_t *memory_mib,
                         struct error *err);

/* `username` and `password`. */
bool build_read_login(const json_t *login, struct build_source *source, struct error *err);

bool build_read_commands(const json_t *body, const char *start_field, const char *ready_field,
                         struct build_recipe *recipe, struct error *err);
