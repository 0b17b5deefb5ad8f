/* One request to a guest's interpreter, whose answer is as hostile as anything from a guest. */
#pragma once

#include "web/request.h"

enum {
    /* Of one line of the answer, which is one event or else the whole body. */
    INTERPRETER_LINE_MAX = 32 * MIB,
};

struct interpreter_reader {
    /* Optional. The interpreter has accepted the request. */
    void (*on_accepted)(struct request *request);
    /* `value` is borrowed. A failure goes to on_failure; so does any other. */
    bool (*on_line)(struct request *request, json_t *value, size_t size, struct error *err);
    /* Each of these two ends the request. */
    step_fn on_end;
    void (*on_failure)(struct request *request, const struct error *err);
};

/* Needs request->guest. Takes the reference to `body`, or NULL. When the request ends, it hangs up,
 * which interrupts a cell. The result lasts as long as the request, and may be paused. */
struct stream *interpreter_ask(struct request *request, const char *method, const char *path,
                               json_t *body, const struct interpreter_reader *reader);
