#include "listing.h"

#include "api/answer.h"
#include "api/call.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "terminal/report.h"

const struct flag tenant_flags[] = {
    {"tenant", 0, "NAME", "For an operator: which tenant"},
    {0},
};

char *listing_path(const char *path, const struct arguments *arguments)
{
    if (!flag_given(arguments, "tenant")) {
        return text_copy(path);
    }
    AUTO_FREE char *tenant = url_encode(flag_value(arguments, "tenant"));
    return text_format("%stenant=%s", path, tenant);
}

int listing_show(const char *path, const char *const *headings,
                 void (*add_row)(struct table *table, const json_t *item))
{
    struct error err;
    json_auto_t *items = call_list(path, &err);
    if (items == NULL) {
        return report_failure(&err);
    }
    if (report_wants_json()) {
        report_json(items);
        return 0;
    }
    struct table *table = table_new(headings);
    for (size_t i = 0; i < json_array_size(items); i++) {
        add_row(table, json_array_get(items, i));
    }
    table_finish(table, stdout);
    return 0;
}

int listing_show_one(const json_t *answer, const char *field, const struct error *err)
{
    if (answer == NULL) {
        return report_failure(err);
    }
    report_result(answer, answer_text(answer, field));
    return 0;
}
