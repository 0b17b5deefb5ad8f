#include "forks.h"

#include "cluster/sandboxes.h"
#include "fields.h"
#include "ports/names.h"

struct identity {
    struct id id;
    struct id label;
    struct variable variable;
};

bool fork_read_children(struct request *request, struct fork_child_list *children,
                        struct error *err)
{
    uint64_t count = 1;
    if (!field_number(request->json, "count", 1, FORK_COUNT_MAX, &count, err)) {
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
        items[i].env = (struct variable_list){&identity->variable, 1};
    }
    *children = (struct fork_child_list){items, count};
    return true;
}
