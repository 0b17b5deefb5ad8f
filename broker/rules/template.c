#include "template.h"

#include <string.h>

#include "common/core/text.h"

bool template_parse(const char *reference, struct template_choice *choice, struct error *err)
{
    size_t name_length = strcspn(reference, ":@");
    const char *suffix = reference + name_length;
    *choice = (struct template_choice){0};
    text_store(choice->name, sizeof(choice->name), reference);
    choice->name[strcspn(choice->name, ":@")] = '\0';
    if (text_equal(choice->name, "seed")) { /* SPACE's name for it */
        text_store(choice->name, sizeof(choice->name), STOCK_TEMPLATE);
    }
    if (suffix[0] == '@') {
        text_store(choice->digest_prefix, sizeof(choice->digest_prefix), suffix + 1);
        return true;
    }
    /* SPACE calls the current release `latest`, and E2B `default`. */
    return suffix[0] == '\0' || text_equal(suffix, ":latest") || text_equal(suffix, ":default") ||
           error_set(err, ERR_NO_TEMPLATE, "there is no template `%s`: the only tag is `latest`",
                     reference);
}

const struct template_info *template_on_host(const struct template_choice *choice,
                                             const struct node_info *info)
{
    for (size_t i = 0; i < info->templates.count; i++) {
        const struct template_info *template = &info->templates.items[i];
        if (text_equal(template->name, choice->name) &&
            text_after(template->digest, choice->digest_prefix) != NULL) {
            return template;
        }
    }
    return NULL;
}
