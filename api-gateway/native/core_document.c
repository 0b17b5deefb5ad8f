/* /openapi-m1.json: the operations of openapi.yaml that are SPACE's core. */
#include "common/core/text.h"
#include "native.h"

static const char *const core_operations[] = {
    "createSandbox",  "listSandboxes", "getSandbox",    "deleteSandbox",       "pauseSandbox",
    "suspendSandbox", "wakeSandbox",   "getOperation",  "createCommand",       "listProcesses",
    "getProcess",     "killProcess",   "signalProcess", "streamSessionEvents",
};

static bool is_core(const char *operation_id)
{
    for (size_t i = 0; i < COUNT_OF(core_operations); i++) {
        if (text_equal(operation_id, core_operations[i])) {
            return true;
        }
    }
    return false;
}

/* Returns whether any operation is left. */
static bool keep_core(json_t *path_item)
{
    bool has_core = false;
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(path_item, next, key, value)
    {
        const char *operation_id = json_string_value(json_object_get(value, "operationId"));
        if (is_core(operation_id)) {
            has_core = true;
        } else if (operation_id != NULL) {
            json_object_del(path_item, key);
        }
    }
    return has_core;
}

const char *native_core_document(void)
{
    static char *text;
    if (text == NULL) {
        json_auto_t *document = json_loads(openapi_json, 0, NULL);
        json_t *paths = json_object_get(document, "paths");
        const char *path = NULL;
        json_t *item = NULL;
        void *next = NULL;
        json_object_foreach_safe(paths, next, path, item)
        {
            if (!keep_core(item)) {
                json_object_del(paths, path);
            }
        }
        text = json_dumps(document, JSON_COMPACT);
    }
    return text;
}
