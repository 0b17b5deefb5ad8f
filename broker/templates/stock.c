#include "stock.h"

#include "common/core/clock.h"
#include "common/core/text.h"
#include "nodes.h"
#include "rules/template.h"

enum {
    /* Long enough for every worker to hear. A build that failed is not repeated unasked. */
    WANTED_MS = 5000,
};

static uint64_t wanted_until_ms;

bool stock_require(const char *reference, struct error *err)
{
    struct template_choice choice;
    struct error not_ours;
    if (!template_parse(reference, &choice, &not_ours) ||
        !text_equal(choice.name, INTERPRETER_TEMPLATE) || choice.digest_prefix[0] != '\0') {
        return true;
    }
    wanted_until_ms = clock_steady_ms() + WANTED_MS;
    const struct node *failed = NULL;
    for (size_t i = 0; i < node_count(); i++) {
        const struct node *node = node_at(i);
        if (template_on_host(&choice, node->host.info) != NULL) {
            return true;
        }
        failed = node->connected && node->stock_problem[0] != '\0' ? node : failed;
    }
    if (failed != NULL) {
        return error_set(err, ERR_NOT_READY,
                         "`%s` could not be built on %s, which will try again: %s", choice.name,
                         failed->host.info->name, failed->stock_problem);
    }
    return error_set(err, ERR_NOT_READY,
                     "`%s` is being built for its first use: try again in a few minutes",
                     choice.name);
}

const char *stock_wanted(void)
{
    return clock_steady_ms() < wanted_until_ms ? INTERPRETER_TEMPLATE : NULL;
}
