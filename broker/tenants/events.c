#include "events.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/redis/record_log.h"
#include "rules/lifecycle.h"
#include "schemas/redis_keys.h"
#include "store/store.h"

void events_note(const struct sandbox_record *sandbox, enum sandbox_state previous)
{
    if (sandbox->state == previous || !lifecycle_is_lasting(sandbox->state)) {
        return;
    }
    struct lifecycle_event event = {
        .created_at = sandbox->updated_at,
        .sandbox_id = sandbox->id,
        .state = sandbox->state,
        .previous_state = previous,
        .end_reason = sandbox->end_reason,
        .end_message = sandbox->end_message,
        .node = sandbox->node,
    };
    AUTO_FREE char *key = text_format(KEY_EVENTS, sandbox->tenant);
    struct record_log_commands commands = record_log_append(key, lifecycle_event_type(), &event);
    store_write(&commands.add);
    store_write(&commands.prolong);
}
