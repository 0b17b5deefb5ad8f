/* Each test runs in a new folder that holds `in`, the destination, and beside it `out/victim`. */
#include "unit.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "copy/plan.h"
#include "copy/tar.h"

#define ENTRIES(...) ((const struct entry[]){__VA_ARGS__, {0}})

enum {
    ARCHIVE_MAX = 64 * KIB,
    TAR_BLOCK = 512,
    HARD_LINK = 0,
};

struct entry {
    const char *path;
    mode_t mode;
    const char *content; /* or a link's target */
};

static char *root;
static struct error err;

static int make_folders(void **state)
{
    root = text_copy("/tmp/warren-copy-XXXXXX");
    umask(022);
    bool made = mkdtemp(root) != NULL && chdir(root) == 0 && folder_make("in", 0755, &err) &&
                folder_make("out", 0755, &err) &&
                file_replace("out/victim", bytes_of_text("safe"), 0644, &err);
    return made ? 0 : -1;
}

static void assert_holds(const char *path, const char *content)
{
    AUTO_BUFFER found = {0};
    assert_true(file_read(path, ARCHIVE_MAX, &found, &err));
    assert_string_equal(buffer_text(&found), content);
}

static size_t count_entries(const char *path)
{
    DIR *folder = opendir(path);
    size_t count = 0;
    while (folder != NULL && readdir(folder) != NULL) {
        count++;
    }
    assert_true(folder != NULL && closedir(folder) == 0);
    return count - 2; /* "." and ".." */
}

static struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    return status;
}

static int check_and_remove_folders(void **state)
{
    AUTO_FREE char *folder = root;
    assert_holds("out/victim", "safe");
    assert_int_equal(status_of("out/victim").st_nlink, 1);
    assert_int_equal(count_entries("out"), 1);
    assert_int_equal(count_entries("."), 2);
    return folder_remove(folder, &err) ? 0 : -1;
}

static void write_tar(const struct entry *entries, struct buffer *tar)
{
    struct archive *archive = archive_write_new();
    archive_write_set_format_gnutar(archive);
    archive_write_open_memory(archive, buffer_reserve(tar, ARCHIVE_MAX), ARCHIVE_MAX, &tar->size);
    for (const struct entry *entry = entries; entry->path != NULL; entry++) {
        struct archive_entry *header = archive_entry_new();
        size_t size = S_ISREG(entry->mode) ? strlen(entry->content) : 0;
        archive_entry_set_pathname(header, entry->path);
        archive_entry_set_mode(header, entry->mode);
        archive_entry_set_size(header, (la_int64_t)size);
        archive_entry_set_symlink(header, S_ISLNK(entry->mode) ? entry->content : NULL);
        archive_entry_set_hardlink(header, entry->mode == HARD_LINK ? entry->content : NULL);
        assert_int_equal(archive_write_header(archive, header), ARCHIVE_OK);
        archive_write_data(archive, entry->content, size);
        archive_entry_free(header);
    }
    archive_write_free(archive);
}

static bool give_all(void *context, struct bytes *bytes, struct error *unused)
{
    struct bytes *left = context;
    *bytes = *left;
    *left = NO_BYTES;
    return true;
}

static bool unpack_bytes(struct bytes tar)
{
    AUTO_CLOSE int folder = open("in", O_PATH | O_CLOEXEC);
    return tar_unpack(folder, give_all, &tar, &err);
}

static bool unpack(const struct entry *entries)
{
    AUTO_BUFFER tar = {0};
    write_tar(entries, &tar);
    return unpack_bytes(buffer_bytes(&tar));
}

static void paths_cannot_leave(void **state)
{
    AUTO_FREE char *absolute = text_format("%s/out/victim", root);
    const char *paths[] = {"../out/victim", "a/../../out/new", absolute, ".."};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_false(unpack(ENTRIES({paths[i], S_IFREG | 0644, "x"})));
        assert_contains(err.message, "leads out");
        assert_false(unpack(ENTRIES({"link", HARD_LINK, paths[i]})));
    }
    assert_false(unpack(ENTRIES({".", S_IFLNK | 0777, "out"})));
}

static void links_are_never_followed(void **state)
{
    assert_true(unpack(
        ENTRIES({"door", S_IFLNK | 0777, "../out"}, {"file", S_IFLNK | 0777, "../out/victim"})));
    assert_false(unpack(ENTRIES({"door/victim", S_IFREG | 0644, "x"})));
    assert_false(unpack(ENTRIES({"door/new/", S_IFDIR | 0755, NULL})));
    assert_false(unpack(ENTRIES({"copy", HARD_LINK, "door/victim"})));
    assert_true(unpack(ENTRIES({"copy", HARD_LINK, "file"}, {"file", S_IFREG | 0644, "x"})));
    assert_true(S_ISLNK(status_of("in/copy").st_mode));
    assert_holds("in/file", "x");
}

static void privileges_are_left_out(void **state)
{
    assert_true(unpack(ENTRIES({"su", S_IFREG | 07777, "x"}, {"dir/", S_IFDIR | 03500, NULL},
                               {"device", S_IFCHR | 0666, NULL}, {"pipe", S_IFIFO | 0666, NULL})));
    assert_int_equal(status_of("in/su").st_mode, S_IFREG | 0755);
    assert_int_equal(status_of("in/dir").st_mode, S_IFDIR | 0700);
    assert_int_equal(count_entries("in"), 2);
}

static void a_cut_file_leaves_the_old_one(void **state)
{
    assert_true(unpack(ENTRIES({"file", S_IFREG | 0644, "old"})));
    AUTO_BUFFER tar = {0};
    write_tar(ENTRIES({"file", S_IFREG | 0644, "new content"}), &tar);
    assert_false(unpack_bytes(BYTES_OF(tar.data, TAR_BLOCK + strlen("new"))));
    assert_holds("in/file", "old");
    assert_int_equal(count_entries("in"), 1);
}

static bool keep_bytes(void *context, struct bytes bytes, struct error *unused)
{
    buffer_append(context, bytes);
    return true;
}

static void a_folder_survives_the_round_trip(void **state)
{
    AUTO_FREE char *long_name = text_format("in/tree/a/%0200d 日本 \xff", 1);
    assert_true(folder_make("in/tree/a/empty", 0755, &err));
    assert_true(file_replace(long_name, bytes_of_text("content"), 0750, &err));
    assert_int_equal(symlink("nowhere", "in/tree/link"), 0);
    AUTO_BUFFER tar = {0};
    assert_true(tar_pack("in/tree/", keep_bytes, &tar, &err));
    assert_true(unpack_bytes(buffer_bytes(&tar)));

    AUTO_FREE char *copy = text_format("in/%s", text_after(long_name, "in/tree/"));
    assert_holds(copy, "content");
    assert_int_equal(status_of(copy).st_mode, S_IFREG | 0750);
    assert_true(S_ISDIR(status_of("in/a/empty").st_mode));
    assert_true(S_ISLNK(status_of("in/link").st_mode));
}

static void the_plan_follows_docker(void **state)
{
    const struct {
        const char *source;
        const char *destination;
        enum path_kind source_kind;
        enum path_kind destination_kind;
        const char *outcome; /* the name; "" for the destination itself; NULL for a refusal */
    } cases[] = {
        {"a/f", "new", PATH_FILE, PATH_ABSENT, ""},
        {"a/f", "new/", PATH_FILE, PATH_ABSENT, NULL},
        {"a/f", "old", PATH_FILE, PATH_FILE, ""},
        {"a/f", "dir", PATH_FILE, PATH_FOLDER, "f"},
        {"a/d", "new/", PATH_FOLDER, PATH_ABSENT, ""},
        {"a/d", "old", PATH_FOLDER, PATH_FILE, NULL},
        {"a/d/", "dir", PATH_FOLDER, PATH_FOLDER, "d"},
        {"a/d/.", "dir", PATH_FOLDER, PATH_FOLDER, ""},
        {"a/..", "dir", PATH_FOLDER, PATH_FOLDER, ""},
        {"/", "dir", PATH_FOLDER, PATH_FOLDER, ""},
        {"gone", "dir", PATH_ABSENT, PATH_FOLDER, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = NULL;
        bool planned = plan_copy(cases[i].source, cases[i].source_kind, cases[i].destination,
                                 cases[i].destination_kind, &name, &err);
        assert_int_equal(planned, cases[i].outcome != NULL);
        assert_true(text_equal(name, cases[i].outcome));
    }
    AUTO_PLACE remote = place_parse("box:/a:b");
    AUTO_PLACE local = place_parse("./box:a");
    assert_string_equal(remote.sandbox, "box");
    assert_string_equal(remote.path, "/a:b");
    assert_null(local.sandbox);
}

#define IN_FOLDERS(test) \
    cmocka_unit_test_setup_teardown(test, make_folders, check_and_remove_folders)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDERS(paths_cannot_leave),
        IN_FOLDERS(links_are_never_followed),
        IN_FOLDERS(privileges_are_left_out),
        IN_FOLDERS(a_cut_file_leaves_the_old_one),
        IN_FOLDERS(a_folder_survives_the_round_trip),
        cmocka_unit_test(the_plan_follows_docker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
