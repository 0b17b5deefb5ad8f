#include "copy.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "api/answer.h"
#include "api/call.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "terminal/report.h"
#include "terminal/table.h"

enum {
    LINKS_MAX = 40, /* as in Linux */
    PROGRESS_INTERVAL_MS = 100,
    BAR_WIDTH = 24,
};

bool copy_examine_local(const char *path, struct path_facts *facts, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        *facts = (struct path_facts){.kind = PATH_ABSENT};
        return errno == ENOENT || error_system(err, errno, "%s", path);
    }
    *facts = (struct path_facts){
        .kind = S_ISDIR(status.st_mode) ? PATH_FOLDER : PATH_FILE,
        .mode = status.st_mode,
        .size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0,
    };
    return true;
}

static json_t *ask_about(const struct copy *copy, const char *path, struct error *err)
{
    json_auto_t *body = json_pack("{s:s, s:s*}", "path", path, "user", copy->user);
    if (body == NULL) {
        error_set(err, ERR_INVALID, "`%s` is not UTF-8", path);
        return NULL;
    }
    AUTO_FREE char *route = text_format("/v1/sandboxes/%s/files:stat", copy->sandbox.text);
    return call_wait(&(struct call_options){.method = "POST", .path = route, .body = body}, err);
}

static char *link_destination(const char *link, const char *target)
{
    const char *slash = strrchr(link, '/');
    int folder_length = target[0] == '/' || slash == NULL ? 0 : (int)(slash - link) + 1;
    return text_format("%.*s%s", folder_length, link, target);
}

bool copy_examine_remote(const struct copy *copy, const char *path, struct path_facts *facts,
                         struct error *err)
{
    AUTO_FREE char *current = text_copy(path);
    for (int links = 0; links <= LINKS_MAX; links++) {
        json_auto_t *answer = ask_about(copy, current, err);
        if (answer == NULL) {
            *facts = (struct path_facts){.kind = PATH_ABSENT};
            return err->code == ERR_NO_PATH;
        }
        const json_t *entry = json_object_get(answer, "entry");
        if (!answer_is(entry, "file_type", "symlink")) {
            *facts = (struct path_facts){
                .kind = answer_is(entry, "file_type", "directory") ? PATH_FOLDER : PATH_FILE,
                .mode = (mode_t)answer_number(entry, "mode"),
                .size = (uint64_t)answer_number(entry, "size_bytes"),
            };
            return true;
        }
        free(current);
        current =
            link_destination(answer_text(entry, "path"), answer_text(entry, "symlink_target"));
    }
    return error_system(err, ELOOP, "%s", path);
}

char *copy_route(const struct copy *copy, enum path_kind kind, const char *path)
{
    AUTO_FREE char *encoded_path = url_encode(path);
    AUTO_FREE char *user = url_encode(copy->user == NULL ? "" : copy->user);
    return text_format("/v1/sandboxes/%s/files/%s?path=%s%s%s", copy->sandbox.text,
                       kind == PATH_FOLDER ? "archive" : "content", encoded_path,
                       text_is_empty(user) ? "" : "&user=", user);
}

void copy_advance(struct copy *copy, size_t size)
{
    uint64_t now = clock_steady_ms();
    copy->moved += size;
    if (copy->started_at == 0) {
        copy->started_at = now;
        copy->shown_at = now;
    }
    if (copy->is_quiet || now - copy->shown_at < PROGRESS_INTERVAL_MS) {
        return;
    }
    copy->shown_at = now;
    struct phrase moved = phrase_of_size(copy->moved);
    struct phrase rate = phrase_of_size(copy->moved * 1000 / (now - copy->started_at));
    if (copy->total == 0) {
        report_progress("%s, %s/s", moved.text, rate.text);
        return;
    }
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '#', MIN(copy->moved * BAR_WIDTH / copy->total, BAR_WIDTH));
    report_progress("[%-*s] %s of %s, %s/s", BAR_WIDTH, bar, moved.text,
                    phrase_of_size(copy->total).text, rate.text);
}
