#include "qmp.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "common/stream/wire.h"

enum {
    QMP_LINE_MAX = 64 * 1024,
};

struct qmp {
    int fd; /* the wire's */
    struct wire *wire;
    struct buffer in;
    struct buffer out;
    /* Sent as every command's id, since QEMU may still answer those of a worker that has died. */
    json_int_t session;
    size_t unanswered;
    struct error refusal; /* the first since all were last answered */
    const struct qmp_handler *handler;
    void *context;
};

static void hang_up(struct qmp *qmp)
{
    struct wire *wire = TAKE(qmp->wire);
    if (wire != NULL) {
        wire->close(wire);
    }
}

static void flush(void *context)
{
    struct qmp *qmp = context;
    if (qmp->wire != NULL) {
        qmp->wire->write(qmp->wire, &qmp->out);
    }
}

static void take_answer(struct qmp *qmp, const json_t *answer)
{
    qmp->unanswered--;
    const json_t *refusal = json_object_get(answer, "error");
    if (refusal != NULL && qmp->refusal.code == 0) {
        const char *description = json_string_value(json_object_get(refusal, "desc"));
        error_set(&qmp->refusal, ERR_INTERNAL, "QEMU refused: %s",
                  description == NULL ? "" : description);
    }
    if (qmp->unanswered > 0) {
        return;
    }
    struct error err = qmp->refusal;
    qmp->refusal.code = 0;
    if (err.code != 0) {
        qmp->handler->on_error(qmp->context, &err);
    } else {
        qmp->handler->on_idle(qmp->context);
    }
}

static void take_line(struct qmp *qmp, struct bytes line)
{
    json_auto_t *message = json_loadb((const char *)line.data, line.size, 0, NULL);
    const char *event = json_string_value(json_object_get(message, "event"));
    if (event != NULL) {
        qmp->handler->on_event(qmp->context, event, json_object_get(message, "data"));
    } else if (qmp->unanswered > 0 &&
               json_integer_value(json_object_get(message, "id")) == qmp->session) {
        take_answer(qmp, message);
    }
}

static void on_bytes(void *context, struct bytes bytes)
{
    struct qmp *qmp = context;
    buffer_append(&qmp->in, bytes);
    const uint8_t *end = NULL;
    while (qmp->in.size > 0 && (end = memchr(qmp->in.data, '\n', qmp->in.size)) != NULL) {
        size_t size = (size_t)(end - qmp->in.data) + 1;
        take_line(qmp, BYTES_OF(qmp->in.data, size));
        buffer_consume(&qmp->in, size);
    }
    if (qmp->in.size > QMP_LINE_MAX) {
        hang_up(qmp);
    }
}

static void on_broken(void *context, const struct error *err)
{
    hang_up(context);
}

static void encode(struct qmp *qmp, const char *command, json_t *arguments)
{
    json_auto_t *message = json_pack("{s:s, s:o*, s:I}", "execute", command, "arguments", arguments,
                                     "id", qmp->session);
    AUTO_FREE char *text = json_dumps(message, JSON_COMPACT);
    buffer_append_text(&qmp->out, text);
    qmp->unanswered++;
}

struct qmp *qmp_new(int fd, const struct qmp_handler *handler, void *context)
{
    static const struct wire_handler wire_handler = {on_bytes, flush, on_broken};
    uint32_t noise = 0;
    random_fill(&noise, sizeof(noise));
    struct qmp *qmp = NEW(struct qmp);
    qmp->fd = fd;
    qmp->wire = wire_from_descriptor(fd);
    qmp->wire->handler = &wire_handler;
    qmp->wire->context = qmp;
    qmp->session = (json_int_t)noise + 1;
    qmp->handler = handler;
    qmp->context = context;
    qmp_send(qmp, "qmp_capabilities", NULL);
    return qmp;
}

void qmp_free(struct qmp *qmp)
{
    hang_up(qmp);
    buffer_free(&qmp->in);
    buffer_free(&qmp->out);
    free(qmp);
}

void qmp_send(struct qmp *qmp, const char *command, json_t *arguments)
{
    encode(qmp, command, arguments);
    flush(qmp);
}

void qmp_fail(struct qmp *qmp, const struct error *err)
{
    qmp->refusal = *err;
    qmp_send(qmp, "query-status", NULL); /* so that there is an answer to wait for */
}

bool qmp_send_descriptor(struct qmp *qmp, const char *name, int fd, struct error *err)
{
    encode(qmp, "getfd", json_pack("{s:s}", "fdname", name));
    union {
        struct cmsghdr header;
        uint8_t space[CMSG_SPACE(sizeof(fd))];
    } control = {.space = {0}};
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    control.header.cmsg_len = CMSG_LEN(sizeof(fd));
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    struct iovec data = {.iov_base = qmp->out.data, .iov_len = qmp->out.size};
    struct msghdr message = {
        .msg_iov = &data,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    ssize_t sent = qmp->wire == NULL ? 0 : sendmsg(qmp->fd, &message, MSG_NOSIGNAL);
    if (sent < 0) {
        return error_system(err, errno, "cannot give QEMU a descriptor");
    }
    buffer_consume(&qmp->out, (size_t)sent);
    flush(qmp);
    return true;
}
