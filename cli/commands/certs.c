/* `warren certs`: the folders of credentials for a bus that crosses the network. */
#include <unistd.h>

#include "command.h"
#include "common/bus/credentials.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/identity.h"
#include "terminal/report.h"

enum {
    PRIVATE_FILE = 0600,
    PRIVATE_FOLDER = 0700,
    FILE_SIZE_MAX = 64 * 1024,
};

struct authorities {
    struct identity roles[BUS_ROLE_COUNT];
    struct buffer node_secret;
};

static void authorities_free(struct authorities *authorities)
{
    for (size_t role = 0; role < BUS_ROLE_COUNT; role++) {
        identity_free(&authorities->roles[role]);
    }
    buffer_free(&authorities->node_secret);
}

static bool put(const char *folder, const char *name, struct bytes content, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    return folder_make(folder, PRIVATE_FOLDER, err) &&
           file_replace(path, content, PRIVATE_FILE, err);
}

static bool get(const char *folder, const char *name, struct buffer *content, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    return file_read(path, FILE_SIZE_MAX, content, err);
}

static bool has(const char *folder, const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

static bool put_identity(const char *folder, const struct identity *identity, struct error *err)
{
    return put(folder, CREDENTIAL_KEY, buffer_bytes(&identity->key), err) &&
           put(folder, CREDENTIAL_CERTIFICATE, buffer_bytes(&identity->certificate), err);
}

static bool open_authority(const char *root, enum bus_role role, struct identity *authority,
                           struct error *err)
{
    AUTO_FREE char *folder = text_format("%s/authority/%s", root, bus_role_name(role));
    if (has(folder, CREDENTIAL_CERTIFICATE)) {
        return get(folder, CREDENTIAL_KEY, &authority->key, err) &&
               get(folder, CREDENTIAL_CERTIFICATE, &authority->certificate, err);
    }
    AUTO_FREE char *name = text_format("Warren %s authority", bus_role_name(role));
    return identity_issue(name, NULL, authority, err) && put_identity(folder, authority, err);
}

static bool open_authorities(const char *root, struct authorities *authorities, struct error *err)
{
    AUTO_FREE char *folder = text_format("%s/authority", root);
    AUTO_FREE char *broker = text_format("%s/%s", root, bus_role_name(BUS_BROKER));
    if (has(broker, CREDENTIAL_CERTIFICATE) && !has(folder, CREDENTIAL_NODE_SECRET)) {
        return error_set(err, ERR_PRECONDITION,
                         "%s is missing; put it back, or start afresh in an empty folder", folder);
    }
    for (enum bus_role role = 0; role < BUS_ROLE_COUNT; role++) {
        if (!open_authority(root, role, &authorities->roles[role], err)) {
            return false;
        }
    }
    return (has(folder, CREDENTIAL_NODE_SECRET) ||
            put(folder, CREDENTIAL_NODE_SECRET, bytes_of_text(digest_random().hex), err)) &&
           get(folder, CREDENTIAL_NODE_SECRET, &authorities->node_secret, err);
}

static bool fill_folder(const char *folder, enum bus_role role, const char *name,
                        struct authorities *authorities, struct error *err)
{
    for (enum bus_role other = 0; other < BUS_ROLE_COUNT; other++) {
        AUTO_FREE char *file = text_format(CREDENTIAL_AUTHORITY, bus_role_name(other));
        if (!put(folder, file, buffer_bytes(&authorities->roles[other].certificate), err)) {
            return false;
        }
    }
    const char *secret = buffer_text(&authorities->node_secret);
    if ((role == BUS_BROKER && !put(folder, CREDENTIAL_NODE_SECRET, bytes_of_text(secret), err)) ||
        (role == BUS_WORKER &&
         !put(folder, CREDENTIAL_TOKEN, bytes_of_text(node_token(secret, name).hex), err))) {
        return false;
    }
    struct identity identity __attribute__((cleanup(identity_free))) = {0};
    return identity_issue(name, &authorities->roles[role], &identity, err) &&
           put_identity(folder, &identity, err);
}

/* The certificate is written last, so a folder that has one is complete, and is left alone. */
static bool provide(const char *root, enum bus_role role, const char *name,
                    struct authorities *authorities, json_t *folders, struct error *err)
{
    AUTO_FREE char *folder = text_format("%s/%s%s", root, role == BUS_WORKER ? "nodes/" : "", name);
    if (!has(folder, CREDENTIAL_CERTIFICATE) &&
        !fill_folder(folder, role, name, authorities, err)) {
        return false;
    }
    json_array_append_new(folders, json_string(folder));
    if (!report_wants_json()) {
        report_result(NULL, folder);
    }
    return true;
}

static bool provide_all(const char *root, char *const *nodes, json_t *folders, struct error *err)
{
    for (char *const *node = nodes; *node != NULL; node++) {
        if (!node_name_check(*node, err)) {
            return false;
        }
    }
    struct authorities authorities __attribute__((cleanup(authorities_free))) = {0};
    bool provided =
        open_authorities(root, &authorities, err) &&
        provide(root, BUS_BROKER, bus_role_name(BUS_BROKER), &authorities, folders, err) &&
        provide(root, BUS_GATEWAY, bus_role_name(BUS_GATEWAY), &authorities, folders, err);
    for (char *const *node = nodes; provided && *node != NULL; node++) {
        provided = provide(root, BUS_WORKER, *node, &authorities, folders, err);
    }
    return provided;
}

static int make_certificates(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *folders = json_array();
    if (!provide_all(arguments->operands[0], arguments->operands + 1, folders, &err)) {
        return report_failure(&err);
    }
    if (report_wants_json()) {
        report_json(folders);
    }
    return 0;
}

const struct command_definition certs_command = {
    .name = "certs",
    .operands = "DIR [NODE...]",
    .summary = "Make the certificates and tokens of a cluster of several hosts",
    .details =
        "Copy each folder that it prints to its host, and name it with --credentials.\n"
        "Keep DIR/authority off those hosts. Run it again to add nodes; it replaces nothing.\n"
        "\nExample:\n  warren certs certs host-1 host-2 host-3",
    .operands_min = 1,
    .operands_max = ANY_NUMBER,
    .is_offline = true,
    .run = make_certificates,
};
