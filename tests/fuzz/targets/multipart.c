/* A Content-Type on a line, and then a form, which has the same parts however it is split. */
#include "common/http/multipart.h"
#include "fuzz.h"

static const char *or_none(const char *text)
{
    return text == NULL ? "(none)" : text;
}

/* False once the form has failed. */
static bool read_piece(struct multipart *form, struct bytes piece, struct buffer *account)
{
    for (;;) {
        struct bytes data;
        struct error err;
        switch (multipart_next(form, &piece, &data, &err)) {
        case MULTIPART_NEED_MORE:
            assert(piece.size == 0);
            return true;
        case MULTIPART_PART: {
            const struct multipart_part *part = multipart_part(form);
            buffer_printf(account, "part %s %s %s\n", or_none(part->name), or_none(part->filename),
                          or_none(part->content_type));
            break;
        }
        case MULTIPART_DATA:
            buffer_append(account, data);
            break;
        case MULTIPART_PART_END:
            buffer_append_text(account, "end\n");
            break;
        case MULTIPART_FAILED:
            buffer_printf(account, "failed %d", err.code);
            return false;
        }
    }
}

static void read_form(void *content_type, struct cutter *pieces, struct buffer *account)
{
    struct error err;
    struct multipart *form = multipart_new(content_type, &err);
    bool is_sound = form != NULL;
    for (struct bytes piece; is_sound && cutter_next(pieces, &piece);) {
        is_sound = read_piece(form, piece, account);
    }
    buffer_printf(account, "whole: %d", is_sound && multipart_finish(form, &err));
    multipart_free(form);
}

void fuzz_one(struct bytes input)
{
    AUTO_FREE char *content_type = take_line(&input);
    check_any_split(input, read_form, content_type);
}
