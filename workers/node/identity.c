#include "identity.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/bus/bus.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"

enum {
    LABELS_MAX = 32,
};

static struct node_info *info;
static const char *token;

static bool read_name(char name[ID_MAX + 1], struct error *err)
{
    text_store(name, ID_MAX + 1, settings.node_name);
    if (text_is_empty(name)) {
        if (gethostname(name, ID_MAX) != 0) {
            return error_system(err, errno, "cannot read the host's name");
        }
        for (char *letter = name; *letter != '\0'; letter++) {
            *letter = (char)tolower((unsigned char)*letter);
        }
    }
    return node_name_check(name, err) || error_wrap(err, "--node-name");
}

/* The labels point into `text`. */
static bool parse_labels(char *text, struct variable labels[LABELS_MAX], size_t *count,
                         struct error *err)
{
    while (!text_is_empty(text)) {
        char *value = strsep(&text, ",");
        const char *name = strsep(&value, "=");
        name += strspn(name, " ");
        if (text_is_empty(name) || value == NULL || strlen(name) > ENV_NAME_MAX ||
            strlen(value) > LABEL_MAX || *count == LABELS_MAX) {
            return error_invalid(err, "labels",
                                 "--labels takes up to %d of NAME=VALUE, with commas between; "
                                 "see `%s`",
                                 LABELS_MAX, name);
        }
        labels[(*count)++] = (struct variable){name, value};
    }
    return true;
}

static char *advertised(const char *listen, struct error *err)
{
    const char *port = strrchr(listen, ':');
    if (bus_address_is_remote(listen) && !text_is_empty(settings.advertise)) {
        bool is_bare_ipv6 = strchr(settings.advertise, ':') != NULL && settings.advertise[0] != '[';
        return text_format(is_bare_ipv6 ? "tcp://[%s]%s" : "tcp://%s%s", settings.advertise, port);
    }
    static const char *const wildcards[] = {"tcp://0.0.0.0:", "tcp://[::]:", "tcp://*:", "tcp://:"};
    for (size_t i = 0; i < COUNT_OF(wildcards); i++) {
        if (text_after(listen, wildcards[i]) != NULL) {
            error_invalid(err, "advertise", "others cannot dial %s; add --advertise HOST", listen);
            return NULL;
        }
    }
    return text_copy(listen);
}

bool identity_load(struct error *err)
{
    char name[ID_MAX + 1];
    struct variable labels[LABELS_MAX];
    struct node_info draft = {.name = name, .labels.items = labels};
    AUTO_FREE char *label_text = text_copy(settings.labels);
    AUTO_FREE char *order_address = advertised(settings.order_listen, err);
    AUTO_FREE char *stream_address = advertised(settings.stream_listen, err);
    if (order_address == NULL || stream_address == NULL || !read_name(name, err) ||
        !parse_labels(label_text, labels, &draft.labels.count, err)) {
        return false;
    }
    if (bus_address_is_remote(settings.join) &&
        (token = credential_read(CREDENTIAL_TOKEN, err)) == NULL) {
        return false;
    }
    draft.order_address = order_address;
    draft.stream_address = stream_address;
    info = MESSAGE_COPY(node_info, &draft);
    return true;
}

const struct node_info *identity_info(void)
{
    return info;
}

const char *identity_token(void)
{
    return token;
}
