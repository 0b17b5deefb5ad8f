/* The cluster's nodes, and the templates that they offer. */
#include <string.h>

#include "cluster/cluster.h"
#include "common/core/text.h"
#include "native.h"
#include "views.h"
#include "web/json.h"

/* These lists are short, so each is one page. */
static void send_list(struct request *request, json_t *items)
{
    request_reply(request, 200, json_pack("{s:o, s:n}", "data", items, "next_cursor"));
}

static json_t *view_pools(const struct pool_status_list *pools)
{
    json_t *views = json_array();
    for (size_t i = 0; i < pools->count; i++) {
        const struct pool_status *pool = &pools->items[i];
        json_t *view = json_object();
        json_object_set_new(view, "template_digest", json_of_text(pool->shape.template_digest));
        json_object_set_new(view, "vcpu", json_of_number(pool->shape.vcpus));
        json_object_set_new(view, "memory_mib", json_of_number(pool->shape.memory_mib));
        json_object_set_new(view, "target", json_of_number(pool->target));
        json_object_set_new(view, "ready", json_of_number(pool->ready));
        json_array_append_new(views, view);
    }
    return views;
}

static json_t *view_confinement(const struct confinement_info *confinement)
{
    return json_pack("{s:b, s:b, s:b, s:b}", "own_user", confinement->own_user, "jail",
                     confinement->jail, "cgroup", confinement->cgroup, "disk_limits",
                     confinement->disk_limits);
}

static json_t *view_node(const struct node_status *node)
{
    const struct node_info *info = &node->record.info;
    json_t *view = json_object();
    json_object_set_new(view, "name", json_of_text(info->name));
    json_object_set_new(view, "connected", json_boolean(node->connected));
    json_object_set_new(view, "ready", json_boolean(node->ready));
    json_object_set_new(view, "cordoned", json_boolean(node->record.cordoned));
    json_object_set_new(view, "draining", json_boolean(node->record.draining));
    json_object_set_new(view, "version", json_of_text(info->version));
    json_object_set_new(view, "problem", json_of_text_or_null(node->problem));
    json_object_set_new(view, "vmm", json_of_text(info->vmm));
    json_object_set_new(view, "accelerator", json_of_text(info->accelerator));
    json_object_set_new(view, "vmm_version", json_of_text_or_null(info->vmm_version));
    json_object_set_new(view, "cpu_model", json_of_text_or_null(info->cpu_model));
    json_object_set_new(view, "snapshot_compatibility", json_of_text(info->compatibility));
    json_object_set_new(view, "confinement", view_confinement(&info->confinement));
    json_object_set_new(view, "memory_mib", json_of_number(info->memory_mib));
    json_object_set_new(view, "used_memory_mib", json_of_number(node->used_memory_mib));
    json_object_set_new(view, "vcpus", json_of_number(info->vcpus));
    json_object_set_new(view, "used_vcpus", json_of_number(node->used_vcpus));
    json_object_set_new(view, "sandboxes", json_of_number(node->sandboxes));
    json_object_set_new(view, "strays", json_of_number(node->strays));
    json_object_set_new(view, "free_disk_mib", json_of_number(node->free_disk_mib));
    json_object_set_new(view, "labels", json_of_variables(&info->labels));
    json_object_set_new(view, "pools", view_pools(&node->record.pools));
    return view;
}

static void on_nodes(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    const struct cluster_status *status = reply;
    json_t *nodes = json_array();
    for (size_t i = 0; i < status->nodes.count; i++) {
        json_array_append_new(nodes, view_node(&status->nodes.items[i]));
    }
    send_list(request, nodes);
}

static void handle_nodes(struct request *request)
{
    cluster_call(CALL_CLUSTER_STATUS, &(struct nothing){}, 0, on_nodes, request);
}

static void on_node(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        request_reply(context, 200, view_node(reply));
    }
}

static void manage(struct request *request, enum node_action action)
{
    struct node_request wish = {request_parameter(request, "name"), action};
    struct error err;
    if (node_name_check(wish.name, &err)) {
        cluster_call(CALL_MANAGE_NODE, &wish, 0, on_node, request);
    } else {
        request_fail(request, &err);
    }
}

static void handle_get(struct request *request)
{
    manage(request, NODE_DESCRIBE);
}

static void handle_remove(struct request *request)
{
    manage(request, NODE_REMOVE);
}

static void handle_verb(struct request *request)
{
    manage(request, node_action_parse(strrchr(request->route->pattern, ':') + 1));
}

/* `templates` maps each name to its view. A template has one variant for each build and VMM. */
static void add_variant(json_t *templates, const struct template_info *offer, const char *vmm)
{
    if (json_object_get(templates, offer->name) == NULL) {
        json_object_set_new_nocheck(templates, offer->name,
                                    json_pack("{s:o, s:n, s:[]}", "name", json_of_text(offer->name),
                                              "description", "variants"));
    }
    json_t *variants = json_object_get(json_object_get(templates, offer->name), "variants");
    AUTO_FREE char *reference = text_format("%s@%s", offer->name, offer->digest);
    json_auto_t *variant =
        json_pack("{s:o, s:o, s:o}", "reference", json_of_text(reference), "content_hash",
                  json_of_text(offer->digest), "runtime", json_of_text(vmm));
    for (size_t i = 0; i < json_array_size(variants); i++) {
        if (json_equal(json_array_get(variants, i), variant)) {
            return;
        }
    }
    json_array_append(variants, variant);
}

static json_t *collect_templates(const struct cluster_status *status)
{
    json_t *templates = json_object();
    for (size_t i = 0; i < status->nodes.count; i++) {
        const struct node_info *node = &status->nodes.items[i].record.info;
        for (size_t j = 0; j < node->templates.count; j++) {
            add_variant(templates, &node->templates.items[j], node->vmm);
        }
    }
    return templates;
}

static void on_templates(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    json_auto_t *templates = collect_templates(reply);
    const char *name = request_parameter(request, "name");
    json_t *view = NULL;
    if (name == NULL) {
        json_t *views = json_array();
        json_object_foreach(templates, name, view) {
            json_array_append(views, view);
        }
        send_list(request, views);
    } else if ((view = json_object_get(templates, name)) != NULL) {
        request_reply(request, 200, json_incref(view));
    } else {
        request_refuse(request, ERR_NO_TEMPLATE, "there is no template '%.64s'", name);
    }
}

static void handle_templates(struct request *request)
{
    cluster_call(CALL_CLUSTER_STATUS, &(struct nothing){}, 0, on_templates, request);
}

const struct route native_node_routes[] = {
    {"GET", "/v1/nodes", .handle = handle_nodes, .access = ACCESS_OPERATOR},
    {"GET", "/v1/nodes/{name}", .handle = handle_get, .access = ACCESS_OPERATOR},
    {"DELETE", "/v1/nodes/{name}", .handle = handle_remove, .access = ACCESS_OPERATOR},
    {"POST", "/v1/nodes/{name}:cordon", .handle = handle_verb, .access = ACCESS_OPERATOR},
    {"POST", "/v1/nodes/{name}:uncordon", .handle = handle_verb, .access = ACCESS_OPERATOR},
    {"POST", "/v1/nodes/{name}:drain", .handle = handle_verb, .access = ACCESS_OPERATOR},
    {"POST", "/v1/nodes/{name}:evacuate", .handle = handle_verb, .access = ACCESS_OPERATOR},
    {"POST", "/v1/nodes/{name}:end_strays", .handle = handle_verb, .access = ACCESS_OPERATOR},
    {"GET", "/v1/templates", .handle = handle_templates},
    {"GET", "/v1/templates/{name}", .handle = handle_templates},
    {0},
};
