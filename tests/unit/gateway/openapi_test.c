/* schemas/openapi.yaml and the native API's route tables must say the same. */
#include "unit.h"

#include "common/core/text.h"
#include "native/native.h"
#include "sessions/sessions.h"

static const char *const methods[] = {"get", "put", "post", "delete", "patch"};

static bool serves(const struct route *route, const char *method)
{
    return strcasecmp(route->method, method) == 0 || text_equal(route->method, "*");
}

/* OpenAPI has no "{rest...}". */
static char *documented_path(const struct route *route)
{
    const char *dots = strstr(route->pattern, "...}");
    return dots == NULL ? text_copy(route->pattern)
                        : text_format("%.*s}", (int)(dots - route->pattern), route->pattern);
}

/* Checks the route's operations, and takes them out of `paths`. */
static void tick_off(json_t *paths, const struct route *route)
{
    AUTO_FREE char *path = documented_path(route);
    json_t *item = json_object_get(paths, path);
    bool is_documented = false;
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        const json_t *operation = json_object_get(item, methods[i]);
        if (operation == NULL || !serves(route, methods[i])) {
            continue;
        }
        bool needs_key = json_object_get(operation, "security") == NULL;
        if (needs_key != (route->access != ACCESS_OPEN)) {
            fail_msg("%s %s: the two disagree on whether it needs a key", route->method, path);
        }
        json_object_del(item, methods[i]);
        is_documented = true;
    }
    if (!is_documented) {
        fail_msg("%s %s is served, but not in openapi.yaml", route->method, path);
    }
}

static void tick_off_surface(json_t *paths, const struct surface *surface)
{
    for (const struct route *const *table = surface->tables; *table != NULL; table++) {
        for (const struct route *route = *table; route->method != NULL; route++) {
            tick_off(paths, route);
        }
    }
}

static void document_and_routes_agree(void **state)
{
    json_auto_t *document = json_loads(openapi_json, 0, NULL);
    json_t *paths = json_object_get(document, "paths");
    assert_true(json_object_size(paths) > 0);
    tick_off_surface(paths, &native_surface);
    tick_off_surface(paths, &data_plane_surface);

    const char *path = NULL;
    json_t *item = NULL;
    json_object_foreach(paths, path, item) {
        for (size_t i = 0; i < COUNT_OF(methods); i++) {
            if (json_object_get(item, methods[i]) != NULL) {
                fail_msg("%s %s is in openapi.yaml, but not served", methods[i], path);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(document_and_routes_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
