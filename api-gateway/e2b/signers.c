/* The only way to tell whose a signature is, is to try each sandbox's token, and anyone can ask us
 * to. So the tokens are kept in memory, and all the work is bounded however many ask:
 *
 * - A search that finds nothing waits for a refresh that began after it, and then tries once more.
 *   Refreshes are shared and spaced out, and read the records of new sandboxes only.
 * - Trials draw on an allowance for each second, and the queue of searches has a limit.
 *
 * A flood can thus get such URLs refused for a while, but slows nothing else. */
#include "signers.h"

#include <sys/param.h>

#include "cluster/cluster.h"
#include "common/core/clock.h"
#include "common/core/loop.h"
#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "schemas/redis_keys.h"

enum {
    SIGNERS_MAX = 16384,
    SEARCHES_MAX = 256,
    TRIALS_PER_SECOND_MAX = 250000,
    REFRESH_SPACING_MS = 200,
    RECORDS_PER_BATCH = 64,
};

struct signer {
    char sandbox_id[ID_MAX + 1];
    struct digest token;
    bool is_read; /* its record has been asked for */
    bool has_token;
    uint64_t listed_in; /* the last refresh that saw it */
};

struct search {
    TAILQ_ENTRY(search) link;
    struct task first_try;
    const struct signature *signature;
    uint64_t awaited_refresh;
    signer_fn done;
    void *context;
};

static struct map signers;
static TAILQ_HEAD(, search) waiting = TAILQ_HEAD_INITIALIZER(waiting);
static size_t search_count;

static struct {
    uint64_t number; /* of the last one begun */
    bool is_due;     /* scheduled or under way */
    uint64_t ended_at;
    struct timer *timer;
} refresh;

static struct {
    uint64_t second;
    size_t used;
} allowance;

/* ---- Searching ---- */

static bool refuse_flood(struct error *err)
{
    return error_set(err, ERR_RATE_LIMITED,
                     "too many signed URLs that name no sandbox are being checked: try again, or "
                     "use the sandbox's own host name");
}

static const struct signer *try_each(const struct signature *signature, struct error *err)
{
    uint64_t second = clock_steady_ms() / 1000;
    if (allowance.second != second) {
        allowance.second = second;
        allowance.used = 0;
    }
    if (allowance.used >= TRIALS_PER_SECOND_MAX) {
        refuse_flood(err);
        return NULL;
    }
    MAP_FOREACH(const struct signer, signer, &signers) {
        allowance.used++;
        if (signer->has_token && signature_is_by(signature, &signer->token)) {
            return signer;
        }
    }
    error_set(err, ERR_UNAUTHORIZED, "invalid signature%s",
              map_count(&signers) < SIGNERS_MAX
                  ? ""
                  : ", or too many sandboxes to search: use the sandbox's own host name");
    return NULL;
}

static void end_search(struct search *search, const struct signer *signer, const struct error *err)
{
    search_count--;
    search->done(search->context, signer != NULL ? signer->sandbox_id : NULL,
                 signer != NULL ? NULL : err);
    free(search);
}

/* ---- Refreshing ---- */

static void schedule_refresh(void);

static void end_refresh(const struct error *failure)
{
    refresh.is_due = false;
    refresh.ended_at = clock_steady_ms();
    struct search *search = NULL;
    TAILQ_FOREACH_SAFE(search, &waiting, link, next) {
        if (search->awaited_refresh > refresh.number) {
            schedule_refresh();
            return;
        }
        TAILQ_REMOVE(&waiting, search, link);
        struct error err;
        const struct signer *signer = try_each(search->signature, &err);
        end_search(search, signer, failure != NULL ? failure : &err);
    }
}

static void read_new_records(void);

static void on_records(void *context, const redisReply *reply, const struct error *err)
{
    if (err != NULL) {
        MAP_FOREACH(struct signer, signer, &signers) {
            signer->is_read = signer->has_token;
        }
        end_refresh(err);
        return;
    }
    for (size_t i = 0; i < reply->elements; i++) {
        struct error gone;
        AUTO_FREE struct sandbox_record *sandbox =
            redis_decode(sandbox_record_type(), reply->element[i], &gone);
        struct signer *signer = sandbox != NULL ? map_get(&signers, sandbox->id) : NULL;
        if (signer != NULL && !text_is_empty(sandbox->spec.secret)) {
            signer->token = envd_token(sandbox);
            signer->has_token = true;
        }
    }
    read_new_records();
}

static void read_new_records(void)
{
    struct redis_command keys = {0};
    MAP_FOREACH(struct signer, signer, &signers) {
        if (!signer->is_read && keys.count < RECORDS_PER_BATCH) {
            signer->is_read = true;
            redis_addf(&keys, KEY_SANDBOX, signer->sandbox_id);
        }
    }
    if (keys.count == 0) {
        end_refresh(NULL);
        return;
    }
    struct redis_command command = {0};
    redis_add(&command, "MGET");
    redis_add_all(&command, &keys);
    redis_send(cluster.redis, &command, on_records, NULL);
}

static void note_listed(const char *sandbox_id)
{
    struct signer *signer = map_get(&signers, sandbox_id);
    if (signer == NULL) {
        signer = NEW(struct signer);
        text_store(signer->sandbox_id, sizeof(signer->sandbox_id), sandbox_id);
        map_put(&signers, signer->sandbox_id, signer);
    }
    signer->listed_in = refresh.number;
}

static void on_ids(void *context, const redisReply *reply, const struct error *err)
{
    if (err != NULL) {
        end_refresh(err);
        return;
    }
    for (size_t i = 0; i < reply->elements; i++) {
        note_listed(reply->element[i]->str);
    }
    MAP_FOREACH(struct signer, signer, &signers) {
        if (signer->listed_in != refresh.number) {
            free(map_remove(&signers, signer->sandbox_id));
        }
    }
    read_new_records();
}

static void begin_refresh(void *context)
{
    refresh.number++;
    /* Unlike SMEMBERS, this takes a limit. Below it, it gives the whole set. */
    struct redis_command command = {0};
    redis_add(&command, "SRANDMEMBER");
    redis_add(&command, KEY_ALL_SANDBOXES);
    redis_add_number(&command, SIGNERS_MAX);
    redis_send(cluster.redis, &command, on_ids, NULL);
}

static void schedule_refresh(void)
{
    if (refresh.is_due) {
        return;
    }
    if (refresh.timer == NULL) {
        refresh.timer = timer_new(begin_refresh, NULL);
    }
    refresh.is_due = true;
    uint64_t rested_ms = clock_steady_ms() - refresh.ended_at;
    timer_start(refresh.timer, REFRESH_SPACING_MS - MIN(rested_ms, REFRESH_SPACING_MS));
}

static void try_first(void *context)
{
    struct search *search = context;
    struct error err;
    const struct signer *signer = try_each(search->signature, &err);
    if (signer != NULL || err.code == ERR_RATE_LIMITED) {
        end_search(search, signer, &err);
    } else if (search_count > SEARCHES_MAX) {
        refuse_flood(&err);
        end_search(search, NULL, &err);
    } else {
        search->awaited_refresh = refresh.number + 1;
        TAILQ_INSERT_TAIL(&waiting, search, link);
        schedule_refresh();
    }
}

void signer_find(const struct signature *signature, signer_fn done, void *context)
{
    struct search *search = NEW(struct search);
    *search = (struct search){.signature = signature, .done = done, .context = context};
    search_count++;
    task_defer(&search->first_try, try_first, search);
}
