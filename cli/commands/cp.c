#include <unistd.h>

#include "api/sandbox.h"
#include "command.h"
#include "common/core/text.h"
#include "copy/copy.h"
#include "terminal/report.h"
#include "terminal/table.h"

static bool transfer(struct copy *copy, const struct place *from, const struct place *to,
                     struct error *err)
{
    if (text_is_empty(from->path) || text_is_empty(to->path)) {
        return error_set(err, ERR_INVALID, "a path is empty");
    }
    if ((from->sandbox == NULL) == (to->sandbox == NULL)) {
        return error_set(
            err, ERR_INVALID,
            "exactly one side must have the form SANDBOX:PATH, or SANDBOX: for its home folder");
    }
    if (to->sandbox != NULL) {
        return sandbox_find(to->sandbox, &copy->sandbox, err) &&
               copy_upload(copy, from->path, to->path, err);
    }
    if (text_equal(to->path, STANDARD_STREAM) && report_wants_json()) {
        return error_set(err, ERR_INVALID, "--json and the copy cannot both go to stdout");
    }
    return sandbox_find(from->sandbox, &copy->sandbox, err) &&
           copy_download(copy, from->path, to->path, err);
}

static int run_copy(const struct arguments *arguments)
{
    AUTO_PLACE from = place_parse(arguments->operands[0]);
    AUTO_PLACE to = place_parse(arguments->operands[1]);
    struct copy copy = {
        .user = flag_value(arguments, "user"),
        .is_quiet = flag_given(arguments, "quiet"),
    };
    struct error err;
    if (!transfer(&copy, &from, &to, &err)) {
        return report_failure(&err);
    }
    if (report_wants_json()) {
        json_auto_t *result = json_pack("{s:s, s:I}", "sandbox_id", copy.sandbox.text,
                                        "transferred_bytes", (json_int_t)copy.moved);
        report_json(result);
    } else if (!copy.is_quiet && isatty(STDERR_FILENO)) {
        report_note("copied %s to %s", phrase_of_size(copy.moved).text, arguments->operands[1]);
    }
    return 0;
}

static const struct flag copy_flags[] = {
    {"user", 'u', "NAME", "Whose home and files these are (default: the template's user)"},
    {"quiet", 'q', NULL, "Show no progress"},
    {0},
};

const struct command_definition cp_command = {
    .name = "cp",
    .operands = "SOURCE DESTINATION",
    .summary = "Copy a file or folder into or out of a sandbox",
    .details = "One side is SANDBOX:PATH, where a relative PATH starts in the user's home.\n\n"
               "Examples:\n"
               "  warren cp notes.txt box:          into the home folder\n"
               "  warren cp src box:/tmp            makes /tmp/src\n"
               "  warren cp box:out/. results       only the folder's contents\n"
               "  warren cp box:out - | gzip        a folder as a tar, a file as it is\n"
               "  warren cp - box:src < src.tar     unpacks a tar",
    .syntax = {{copy_flags}},
    .operands_min = 2,
    .operands_max = 2,
    .run = run_copy,
};
