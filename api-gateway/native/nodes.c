/* The cluster's nodes. */
#include <string.h>

#include "cluster/cluster.h"
#include "common/core/text.h"
#include "native.h"
#include "pages.h"
#include "views.h"
#include "web/json.h"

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
    json_object_set_new(view, "has_network", json_boolean(info->has_network));
    json_object_set_new(view, "network_problem", json_of_text_or_null(info->network_problem));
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
    page_send_whole(request, nodes);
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

const struct route native_node_routes[] = {
    {"GET", "/v1/nodes", .handle = handle_nodes, .access = ACCESS_OPERATOR},
    {"GET", "/v1/nodes/{name}", .handle = handle_get, .access = ACCESS_OPERATOR},
    {"DELETE", "/v1/nodes/{name}", .handle = handle_remove, .access = ACCESS_OPERATOR},
    {"POST", "/v1/nodes/{name}:cordon", .handle = handle_verb, .access = ACCESS_OPERATOR},
    {"POST", "/v1/nodes/{name}:uncordon", .handle = handle_verb, .access = ACCESS_OPERATOR},
    {"POST", "/v1/nodes/{name}:drain", .handle = handle_verb, .access = ACCESS_OPERATOR},
    {"POST", "/v1/nodes/{name}:evacuate", .handle = handle_verb, .access = ACCESS_OPERATOR},
    {"POST", "/v1/nodes/{name}:end_strays", .handle = handle_verb, .access = ACCESS_OPERATOR},
    {0},
};
