#include "forks.h"

#include <string.h>

#include "cluster/sandboxes.h"
#include "fields.h"
#include "ports/names.h"

struct identity {
    struct id id;
    struct id label;
    struct variable variable;
};

static bool check_names(struct texts names, uint64_t count, struct error *err)
{
    if (names.count > FORK_COUNT_MAX) {
        return error_invalid(err, "names", "names may have at most %d items", FORK_COUNT_MAX);
    }
    if (names.count > 0 && names.count != count) {
        return error_invalid(err, "names", "names must have one item for each child");
    }
    for (size_t i = 0; i < names.count; i++) {
        if (strlen(names.items[i]) > LABEL_MAX) {
            return error_invalid(err, "names", "a name may have at most %d bytes", LABEL_MAX);
        }
    }
    return true;
}

bool fork_read_children(struct request *request, struct fork_child_list *children,
                        struct error *err)
{
    struct texts names = {0};
    if (!field_texts(request, request->json, "names", &names, err)) {
        return false;
    }
    uint64_t count = names.count > 0 ? names.count : 1;
    if (!field_number(request->json, "count", 1, FORK_COUNT_MAX, &count, err) ||
        !check_names(names, count, err)) {
        return false;
    }
    struct fork_child *items = request_keep(request, NEW_ARRAY(struct fork_child, count));
    for (size_t i = 0; i < count; i++) {
        struct identity *identity = REQUEST_NEW(request, struct identity);
        identity->id = id_new(SANDBOX_ID_PREFIX);
        identity->label = sandbox_label(identity->id.text);
        /* Whichever surface forks it, the parent may have been made by E2B's. */
        identity->variable = (struct variable){"E2B_SANDBOX_ID", identity->label.text};
        items[i].sandbox_id = identity->id.text;
        items[i].name = names.count > 0 ? names.items[i] : NULL;
        items[i].env = (struct variable_list){&identity->variable, 1};
    }
    *children = (struct fork_child_list){items, count};
    return true;
}
