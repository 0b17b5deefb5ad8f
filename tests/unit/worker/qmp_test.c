/* The test plays QEMU, at the other end of a pair of sockets. */
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "unit.h"
#include "vmm/qmp.h"

static struct buffer heard;

static void on_error(void *context, const struct error *err)
{
    buffer_printf(&heard, "%s;", err->message);
}

static void on_idle(void *context)
{
    buffer_append_text(&heard, "idle;");
}

static void on_event(void *context, const char *name, const json_t *data)
{
    buffer_printf(&heard, "%s;", name);
}

static void await(const char *ending)
{
    while (strstr(buffer_text(&heard), ending) == NULL) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
}

static void a_call_is_refused_once_with_its_first_cause(void **state)
{
    static const struct qmp_handler handler = {on_error, on_idle, on_event};
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    AUTO_CLOSE int qemu = ends[1];
    struct qmp *qmp = qmp_new(ends[0], &handler, NULL);
    json_auto_t *greeting = json_loadfd(qemu, JSON_DISABLE_EOF_CHECK, NULL);
    json_int_t id = json_integer_value(json_object_get(greeting, "id"));
    qmp_send(qmp, "getfd", NULL);
    qmp_send(qmp, "migrate", NULL);
    dprintf(qemu, "{\"id\": %lld, \"return\": {}}\r\n", id);
    dprintf(qemu, "{\"id\": %lld, \"error\": {\"desc\": \"cause\"}}\r\n", id);
    dprintf(qemu, "{\"id\": %lld, \"error\": {\"desc\": \"an earlier worker's\"}}\r\n", id + 1);
    dprintf(qemu, "{\"event\": \"STOP\"}\r\n");
    dprintf(qemu, "{\"id\": %lld, \"error\": {\"desc\": \"consequence\"}}\r\n", id);
    await("refused");

    qmp_send(qmp, "cont", NULL);
    dprintf(qemu, "{\"id\": %lld, \"return\": {}}\r\n", id);
    await("idle");
    assert_string_equal(buffer_text(&heard), "STOP;QEMU refused: cause;idle;");

    buffer_free(&heard);
    struct error err;
    assert_false(qmp_send_descriptor(qmp, "state", -1, &err));
    qmp_fail(qmp, &err);
    dprintf(qemu, "{\"id\": %lld, \"error\": {\"desc\": \"no descriptor\"}}\r\n", id);
    dprintf(qemu, "{\"id\": %lld, \"return\": {}}\r\n", id);
    await(";");
    assert_string_equal(buffer_text(&heard), "cannot give QEMU a descriptor: Bad file descriptor;");
    qmp_free(qmp);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_is_refused_once_with_its_first_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
