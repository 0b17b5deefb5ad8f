/* The records that a released worker wrote. */
#include <fcntl.h>

#include "common/core/memory.h"
#include "common/host/file.h"
#include "recording.h"
#include "snapshots/archive.h"
#include "store/record.h"
#include "templates/template.h"

#define OPEN_WHOLE(type, name) ((struct type *)open_whole(name, type##_type()))

static struct error err;

static struct buffer read_recorded(const char *name)
{
    AUTO_FREE char *folder = recording_path("1/worker");
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    struct buffer content = {0};
    assert_true(file_read(path, MIB, &content, &err));
    return content;
}

/* The decoder skips a tag that it no longer knows, which would make the encoding shorter. */
static void *open_whole(const char *name, const struct message_type *type)
{
    AUTO_FREE char *folder = recording_path("1/worker");
    void *record = record_read(folder, name, type, &err);
    assert_non_null(record);
    AUTO_BUFFER file = read_recorded(name);
    AUTO_FREE struct stored_record *stored =
        MESSAGE_DECODE(stored_record, buffer_bytes(&file), &err);
    AUTO_BUFFER again = {0};
    message_encode(type, record, &again);
    assert_int_equal(again.size, stored->body.size);
    return record;
}

static void the_records_of_a_vm_open_whole(void **state)
{
    AUTO_FREE struct vmm_record *process = OPEN_WHOLE(vmm_record, "process");
    assert_string_equal(process->driver, "qemu");
    assert_true(process->pid > 0);

    AUTO_FREE struct confinement_record *confinement =
        OPEN_WHOLE(confinement_record, "confinement");
    assert_true(confinement->leased);
    assert_in_range(confinement->uid, 1900000000, 1900065535);

    AUTO_FREE struct claim_record *claim = OPEN_WHOLE(claim_record, "claim");
    assert_contains(claim->sandbox_id, "sbx_");
    assert_string_equal(claim->tenant, "default");
    assert_int_equal(claim->shape.memory_mib, 512);
    assert_int_equal(claim->disk_mib, 10240);
    assert_true(claim->nic && !claim->paused);

    AUTO_FREE struct egress_binding *binding = OPEN_WHOLE(egress_binding, "policy");
    assert_int_equal(binding->policy.rules.count, 2);
    assert_string_equal(binding->policy.rules.items[0].host, "192.0.2.0/24");
    assert_int_equal(binding->policy.rules.items[0].ports.items[0].last, 90);
    assert_string_equal(binding->policy.credentials.items[0].match.host, "api.test");
    assert_false(binding->policy.allow_by_default);
}

static void the_membership_opens_whole(void **state)
{
    AUTO_FREE struct membership_record *membership = OPEN_WHOLE(membership_record, "membership");
    assert_false(text_is_empty(membership->cluster_id));
    assert_int_equal(membership->generation, 3);
    assert_int_equal(membership->epoch, 1798218604775);
}

static void the_manifest_of_a_snapshot_opens_whole(void **state)
{
    AUTO_FREE struct snapshot_manifest *manifest =
        OPEN_WHOLE(snapshot_manifest, "snapshot-manifest");
    assert_contains(manifest->description.id, SNAPSHOT_ID_PREFIX);
    assert_int_equal(manifest->description.format, 1);
    assert_int_equal(manifest->description.bases.count, 5);
    assert_string_equal(manifest->description.default_user, "user");
    assert_int_equal(manifest->files.count, 3);
}

static void a_template_keeps_its_digest(void **state)
{
    AUTO_BUFFER file = read_recorded("template-descriptor");
    AUTO_FREE struct template_descriptor *descriptor =
        MESSAGE_DECODE(template_descriptor, buffer_bytes(&file), &err);
    AUTO_FREE char *digest = template_digest(descriptor);
    assert_string_equal(digest, descriptor->digest);
    assert_string_equal(descriptor->config.workdir, "/app");
}

/* The object is archive_write's, of one sparse file of 3 MiB with a word across its first MiB. */
static void a_stored_snapshot_opens(void **state)
{
    static const char *const names[] = {"disk"};
    char folder[] = "/tmp/warren-formats-XXXXXX";
    assert_non_null(mkdtemp(folder));
    struct archive archive = {bytes_of_text("secret"), "name", folder, {names, 1}};
    struct archive_reader *reader = archive_reader_new(&archive);
    AUTO_BUFFER object = read_recorded("stored-snapshot");
    assert_true(archive_reader_feed(reader, &object, &err));
    assert_true(archive_reader_finish(reader, buffer_bytes(&object), &err));
    archive_reader_free(reader);

    AUTO_FREE char *path = text_format("%s/disk", folder);
    AUTO_CLOSE int disk = open(path, O_RDONLY | O_CLOEXEC);
    char word[sizeof("across")] = "";
    assert_int_equal(pread(disk, word, sizeof(word), MIB - 3), sizeof(word));
    assert_string_equal(word, "across");
    assert_int_equal(lseek(disk, 0, SEEK_END), 3 * MIB);
    assert_true(folder_remove(folder, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_records_of_a_vm_open_whole),
        cmocka_unit_test(the_membership_opens_whole),
        cmocka_unit_test(the_manifest_of_a_snapshot_opens_whole),
        cmocka_unit_test(a_template_keeps_its_digest),
        cmocka_unit_test(a_stored_snapshot_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
