/* The files of a COPY step. Clients send them without a key, to a URL that must authorise itself:
 * so it holds a ticket, which is good for that one upload. */
#include "cluster/cluster.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "e2b.h"
#include "ports/names.h"
#include "schemas/redis_keys.h"
#include "templates.h"
#include "templates/templates.h"
#include "web/json.h"

enum {
    TICKET_SECONDS = 60 * 60,
};

struct offer {
    struct upload_request upload;
    struct digest ticket;
    bool is_present;
};

static void on_ticket_saved(void *context, const redisReply *reply, const struct error *err)
{
    struct request *request = context;
    const struct http_request *http = request->http;
    const struct offer *offer = request->state;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    AUTO_FREE char *url = text_format("%s://%s%s?ticket=%s", client_scheme(http), http->host,
                                      http->path, offer->ticket.hex);
    request_reply(request, 201,
                  json_pack("{s:b, s:o}", "present", offer->is_present, "url", json_of_text(url)));
}

/* Even for files that are present there is a URL, since a client may force their upload. */
static void on_looked_up(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    struct offer *offer = request->state;
    if (err != NULL && err->code != ERR_NOT_FOUND) {
        request_fail(request, err);
        return;
    }
    offer->is_present = err == NULL;
    offer->ticket = digest_random();
    struct redis_command command = {0};
    redis_add(&command, "SET");
    redis_addf(&command, KEY_UPLOAD_TICKET, digest_sha256(bytes_of_text(offer->ticket.hex)).hex);
    redis_add_message(&command, upload_request_type(), &offer->upload);
    redis_add(&command, "EX");
    redis_add_number(&command, TICKET_SECONDS);
    redis_send(cluster.redis, &command, on_ticket_saved, request);
}

static void handle_offer(struct request *request)
{
    struct offer *offer = REQUEST_NEW(request, struct offer);
    struct error err;
    request->state = offer;
    offer->upload.tenant = request->tenant;
    offer->upload.hex = e2b_upload_name(request, request_parameter(request, "hash"), &err);
    if (offer->upload.hex == NULL) {
        request_fail(request, &err);
    } else {
        cluster_call(CALL_FIND_UPLOAD, &offer->upload, 0, on_looked_up, request);
    }
}

static void on_stored(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        request_reply_empty(context, 200);
    }
}

static void on_ticket(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL && err->code == ERR_NOT_FOUND) {
        request_refuse(request, ERR_UNAUTHORIZED, "the upload's URL is wrong, or has expired");
    } else if (err != NULL) {
        request_fail(request, err);
    } else {
        const struct upload_request *upload =
            request_keep(request, MESSAGE_COPY(upload_request, reply));
        request->tenant = upload->tenant;
        upload_receive(request, upload->hex, false, on_stored);
    }
}

static void handle_upload(struct request *request)
{
    const char *ticket = request_query(request, "ticket");
    redis_get(cluster.redis, upload_request_type(), on_ticket, request, KEY_UPLOAD_TICKET,
              digest_sha256(bytes_of_text(ticket == NULL ? "" : ticket)).hex);
}

const struct route e2b_build_file_routes[] = {
    {"GET", "/templates/{template}/files/{hash}", .handle = handle_offer},
    {"PUT", "/templates/{template}/files/{hash}", handle_upload, ACCESS_OPEN,
     .body = BODY_STREAMED},
    {0},
};
