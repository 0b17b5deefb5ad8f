#include "kinds.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/id.h"

static const struct session_kind *const kinds[] = {
    &process_session_kind,
    &terminal_session_kind,
    &port_session_kind,
    &watch_session_kind,
};

const struct session_kind *session_kind_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (text_equal(kinds[i]->name, name)) {
            return kinds[i];
        }
    }
    return NULL;
}

bool session_check_id(const char *id, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (id_is_valid(id, kinds[i]->id_prefix)) {
            return true;
        }
    }
    return error_invalid(err, "session_id", "'%.64s' is not a session's id", id);
}
