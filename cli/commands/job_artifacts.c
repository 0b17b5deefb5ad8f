#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/answer.h"
#include "api/bulk.h"
#include "api/call.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/http/url.h"
#include "copy/draft.h"
#include "job.h"
#include "listing.h"
#include "terminal/report.h"

static bool download(const char *job, const char *name, int fd, struct error *err)
{
    AUTO_FREE char *encoded = url_encode(name);
    AUTO_FREE char *suffix = text_format("/artifacts/%s", encoded);
    AUTO_FREE char *path = job_path(job, suffix);
    AUTO_BULK *bulk = bulk_open(&(struct request){.method = "GET", .path = path});
    struct bytes bytes = NO_BYTES;
    do {
        if (!bulk_read(bulk, &bytes, err) || !file_write_all(fd, bytes, err)) {
            return false;
        }
    } while (bytes.size > 0);
    return true;
}

/* A guest chose the name, so it may lead through no link, and never upwards. */
static bool save(const char *job, const char *name, const char *destination, struct error *err)
{
    AUTO_CLOSE int folder = open(destination, O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *steps = text_copy(name);
    char *rest = steps;
    while (folder >= 0 && strchr(rest, '/') != NULL) {
        const char *step = strsep(&rest, "/");
        if (text_is_empty(step) || text_equal(step, "..")) {
            return error_set(err, ERR_INVALID, "the artifact `%s` would leave the folder", name);
        }
        AUTO_CLOSE int parent = descriptor_take(&folder);
        mkdirat(parent, step, ACCESSPERMS);
        folder = openat(parent, step, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    if (folder < 0) {
        return error_system(err, errno, "cannot make a folder for `%s`", name);
    }
    AUTO_DRAFT draft = draft_in(folder);
    return draft_open(&draft, DEFFILEMODE, err) && download(job, name, draft.fd, err) &&
           draft_commit(&draft, rest, err);
}

static int save_all(const struct arguments *arguments, const char *list_path)
{
    const char *destination = flag_value(arguments, "output");
    const char *only = arguments->operands[1];
    struct error err;
    json_auto_t *items = only != NULL ? json_pack("[{s:o}]", "path", json_string_nocheck(only))
                                      : call_list(list_path, &err);
    if (items == NULL || !folder_make(destination, ACCESSPERMS, &err)) {
        return report_failure(&err);
    }
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (!save(arguments->operands[0], answer_text(item, "path"), destination, &err)) {
            return report_failure(&err);
        }
        report_result(item, answer_text(item, "path"));
    }
    return 0;
}

static void add_row(struct table *table, const json_t *artifact)
{
    table_add(table, "%s", phrase_of_size((uint64_t)answer_number(artifact, "size")).text);
    table_add(table, "%s", answer_text(artifact, "path"));
}

static int run(const struct arguments *arguments)
{
    static const char *const headings[] = {"SIZE", "PATH", NULL};
    AUTO_FREE char *list_path = job_path(arguments->operands[0], "/artifacts?");
    if (flag_given(arguments, "output")) {
        return save_all(arguments, list_path);
    }
    if (arguments->operand_count == 1) {
        return listing_show(list_path, headings, add_row);
    }
    struct error err;
    return download(arguments->operands[0], arguments->operands[1], STDOUT_FILENO, &err)
               ? 0
               : report_failure(&err);
}

static const struct flag artifact_flags[] = {
    {"output", 'o', "FOLDER", "Download into this folder"},
    {0},
};

const struct command_definition job_artifacts_command = {
    .name = "artifacts",
    .operands = "JOB [PATH]",
    .summary = "List a job's artifacts, print one, or download them",
    .syntax = {{artifact_flags}},
    .operands_min = 1,
    .operands_max = 2,
    .run = run,
};
