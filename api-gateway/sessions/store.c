#include "store.h"

#include <string.h>

#include "cluster/cluster.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "schemas/redis_keys.h"

enum {
    SESSIONS_PER_SANDBOX_MAX = 200000,
};

/* The columns of the script's rows. */
enum {
    ROW_RECORD,
    ROW_STATE,
    ROW_ATTACHES,
    ROW_UPDATED_AT,
    ROW_COMMAND,
};

extern const char session_store_lua[];

/* A script's run that awaits its reply. One of the callbacks is set. */
struct query {
    char id[ID_MAX + 1];
    session_fn on_session;
    sessions_fn on_sessions;
    seat_fn on_seat;
    void *context;
};

struct session *session_copy(const struct session *session)
{
    struct session *copy = NEW(struct session);
    *copy = *session;
    copy->record = MESSAGE_COPY(session_record, session->record);
    copy->command = session->command == NULL ? NULL : MESSAGE_COPY(command, session->command);
    return copy;
}

static void clear_session(struct session *session)
{
    free(session->record);
    free(session->command);
}

void session_free(struct session *session)
{
    if (session != NULL) {
        clear_session(session);
        free(session);
    }
}

/* Keys hold the id without its prefix, so that sessions of all kinds sort by age together. */
static const char *uuid_of(const char *id)
{
    const char *separator = strchr(id, '_');
    return separator == NULL ? id : separator + 1;
}

static void add_token_key(struct redis_command *command, const char *token)
{
    struct digest hash = digest_sha256(bytes_of_text(token));
    redis_addf(command, KEY_ATTACH_TOKEN, hash.hex);
}

/* Follows the keys, whose number it returns. */
static size_t add_action(struct redis_command *command, const char *action)
{
    size_t key_count = command->count;
    redis_add(command, action);
    redis_addf(command, KEY_SESSION, "");
    redis_addf(command, KEY_SESSION_SEAT, "");
    redis_add_number(command, clock_unix_ms());
    return key_count;
}

static bool read_row(const redisReply *row, struct session *session, struct error *err)
{
    session->state = session_state_parse(row->element[ROW_STATE]->str);
    session->attaches = (uint64_t)row->element[ROW_ATTACHES]->integer;
    session->updated_at = (uint64_t)row->element[ROW_UPDATED_AT]->integer;
    session->record = redis_decode(session_record_type(), row->element[ROW_RECORD], err);
    if (session->record == NULL || row->element[ROW_COMMAND]->type == REDIS_REPLY_NIL) {
        return session->record != NULL;
    }
    session->command = redis_decode(command_type(), row->element[ROW_COMMAND], err);
    return session->command != NULL;
}

static bool explain_refusal(const char *word, const char *id, struct error *err)
{
    if (text_equal(word, "full")) {
        return error_set(err, ERR_QUOTA, "a sandbox may make %d sessions a day; exec makes none",
                         SESSIONS_PER_SANDBOX_MAX);
    }
    if (text_equal(word, "unknown_token")) {
        return error_set(err, ERR_UNAUTHORIZED, "the attach token is unknown or has expired");
    }
    if (text_equal(word, "other_token")) {
        return error_set(err, ERR_FORBIDDEN, "the attach token belongs to another session");
    }
    error_set(err, text_equal(word, "ended") ? ERR_CONFLICT : ERR_UNAUTHORIZED,
              "session %s was revoked", id);
    return error_detail(err, "session_ended");
}

static bool read_session(const redisReply *reply, const char *id, struct session *session,
                         struct error *err)
{
    if (reply->type == REDIS_REPLY_STRING) {
        return explain_refusal(reply->str, id, err);
    }
    if (reply->type == REDIS_REPLY_ARRAY && !read_row(reply, session, err)) {
        return false;
    }
    return (session->record != NULL && text_equal(session->record->id, id)) ||
           error_set(err, ERR_NOT_FOUND, "there is no session %s", id);
}

static void on_session_reply(void *context, const redisReply *reply, const struct error *err)
{
    AUTO_FREE struct query *query = context;
    struct session session = {0};
    struct error failure;
    if (err != NULL) {
        query->on_session(query->context, NULL, err);
    } else if (read_session(reply, query->id, &session, &failure)) {
        query->on_session(query->context, &session, NULL);
    } else {
        query->on_session(query->context, NULL, &failure);
    }
    clear_session(&session);
}

static void query_session(struct redis_command *command, size_t key_count, const char *id,
                          session_fn done, void *context)
{
    struct query *query = NEW(struct query);
    *query = (struct query){.on_session = done, .context = context};
    text_store(query->id, sizeof(query->id), id);
    redis_eval(cluster.redis, session_store_lua, key_count, command, on_session_reply, query);
}

void session_create(const struct session_record *record, const struct command *command,
                    const char *token, session_fn done, void *context)
{
    struct redis_command script = {0};
    add_token_key(&script, token);
    redis_addf(&script, KEY_SANDBOX_SESSIONS, record->sandbox_id);
    size_t key_count = add_action(&script, "create");
    redis_add(&script, uuid_of(record->id));
    redis_add(&script, record->kind);
    redis_add_message(&script, session_record_type(), record);
    if (command == NULL) {
        redis_add(&script, "");
    } else {
        redis_add_message(&script, command_type(), command);
    }
    redis_add_number(&script, SESSION_LIFETIME_MS);
    redis_add_number(&script, TOKEN_LIFETIME_MS);
    redis_add_number(&script, SESSIONS_PER_SANDBOX_MAX);
    query_session(&script, key_count, record->id, done, context);
}

/* For the actions that take no key, but the session, one argument and the lifetime. */
static struct redis_command simple_action(const char *action, const char *id, const char *argument)
{
    struct redis_command script = {0};
    add_action(&script, action);
    redis_add(&script, uuid_of(id));
    redis_add(&script, argument);
    redis_add_number(&script, SESSION_LIFETIME_MS);
    return script;
}

void session_get(const char *id, session_fn done, void *context)
{
    struct redis_command script = simple_action("get", id, "");
    query_session(&script, 0, id, done, context);
}

void session_revoke(const char *id, session_fn done, void *context)
{
    struct redis_command script =
        simple_action("set_state", id, session_state_name(SESSION_REVOKED));
    query_session(&script, 0, id, done, context);
}

void session_open(const char *id, const char *token, session_fn done, void *context)
{
    struct redis_command script = {0};
    add_token_key(&script, token);
    size_t key_count = add_action(&script, "open");
    redis_add(&script, uuid_of(id));
    redis_add_number(&script, TOKEN_LIFETIME_MS);
    query_session(&script, key_count, id, done, context);
}

void session_note_started(const char *id)
{
    struct redis_command script = simple_action("started", id, "");
    redis_eval(cluster.redis, session_store_lua, 0, &script, NULL, NULL);
}

void session_note_ended(const char *id, enum session_state state)
{
    struct redis_command script = simple_action("set_state", id, session_state_name(state));
    redis_eval(cluster.redis, session_store_lua, 0, &script, NULL, NULL);
}

static void on_list_reply(void *context, const redisReply *reply, const struct error *err)
{
    AUTO_FREE struct query *query = context;
    if (err != NULL) {
        query->on_sessions(query->context, NULL, 0, NULL, err);
        return;
    }
    const redisReply *next = reply->element[0];
    const redisReply *rows = reply->element[1];
    AUTO_FREE struct session *sessions = NEW_ARRAY(struct session, rows->elements + 1);
    struct error failure;
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < rows->elements; i++) {
        is_sound = read_row(rows->element[i], &sessions[i], &failure);
    }
    query->on_sessions(query->context, sessions, is_sound ? rows->elements : 0,
                       next->type == REDIS_REPLY_STRING ? next->str : NULL,
                       is_sound ? NULL : &failure);
    for (size_t i = 0; i < rows->elements; i++) {
        clear_session(&sessions[i]);
    }
}

void session_list(const char *sandbox_id, const char *kind, const char *after, size_t limit,
                  sessions_fn done, void *context)
{
    struct redis_command script = {0};
    redis_addf(&script, KEY_SANDBOX_SESSIONS, sandbox_id);
    size_t key_count = add_action(&script, "list");
    redis_add(&script, kind == NULL ? "" : kind);
    redis_add(&script, after == NULL ? "" : after);
    redis_add_number(&script, limit);
    struct query *query = NEW(struct query);
    *query = (struct query){.on_sessions = done, .context = context};
    redis_eval(cluster.redis, session_store_lua, key_count, &script, on_list_reply, query);
}

static void on_seat_reply(void *context, const redisReply *reply, const struct error *err)
{
    AUTO_FREE struct query *query = context;
    if (err != NULL) {
        query->on_seat(query->context, NULL, err);
        return;
    }
    const struct seat_status status = {
        .is_ours = reply->element[0]->integer != 0,
        .is_revoked = reply->element[1]->integer != 0,
        .lease_end = (uint64_t)reply->element[2]->integer,
    };
    query->on_seat(query->context, &status, NULL);
}

void session_hold_seat(const char *id, const char *holder, const char *token, seat_fn done,
                       void *context)
{
    struct redis_command script = {0};
    add_token_key(&script, token);
    size_t key_count = add_action(&script, "hold_seat");
    redis_add(&script, uuid_of(id));
    redis_add(&script, holder);
    redis_add_number(&script, SEAT_LEASE_MS);
    redis_add_number(&script, TOKEN_LIFETIME_MS);
    struct query *query = NEW(struct query);
    *query = (struct query){.on_seat = done, .context = context};
    redis_eval(cluster.redis, session_store_lua, key_count, &script, on_seat_reply, query);
}

void session_leave_seat(const char *id, const char *holder)
{
    struct redis_command script = simple_action("leave_seat", id, holder);
    redis_eval(cluster.redis, session_store_lua, 0, &script, NULL, NULL);
}
