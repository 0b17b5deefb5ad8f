#include "dns_message.h"

#include <ctype.h>
#include <string.h>

#include "cursor.h"

enum {
    FLAG_RESPONSE = 0x8000,
    FLAGS_OPCODE = 0x7800,
    FLAG_TRUNCATED = 0x0200,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    POINTER_TO_QUESTION = 0xc000 | NS_HFIXEDSZ,
    TTL_SECONDS = 10, /* short, so that caches in the guest soon follow a new policy */
};

static bool read_name(struct cursor *cursor, char *name)
{
    size_t size = 0;
    for (struct bytes label; (label = cursor_vector(cursor, 1)).size > 0;) {
        if (label.size > NS_MAXLABEL || size + 1 + label.size >= NS_MAXCDNAME) {
            return false;
        }
        for (size_t i = 0; i < label.size; i++) {
            int byte = label.data[i];
            name[size++] =
                (char)(isalnum(byte) || byte == '-' || byte == '_' ? tolower(byte) : '?');
        }
        name[size++] = '.';
    }
    name[size > 0 ? size - 1 : 0] = '\0';
    return true;
}

bool dns_query_parse(struct bytes packet, struct dns_query *query)
{
    struct cursor cursor = {.rest = packet};
    *query = (struct dns_query){.id = (uint16_t)cursor_number(&cursor, 2)};
    query->flags = (uint16_t)cursor_number(&cursor, 2);
    uint32_t questions = cursor_number(&cursor, 2);
    cursor_bytes(&cursor, 6); /* the counts of records, which are never read */
    if (cursor.overrun || (query->flags & FLAG_RESPONSE) != 0) {
        return false;
    }
    struct bytes question = cursor.rest;
    bool has_name = read_name(&cursor, query->name);
    query->type = (uint16_t)cursor_number(&cursor, 2);
    uint32_t class = cursor_number(&cursor, 2);
    if (questions != 1 || !has_name || cursor.overrun) {
        query->fault = ns_r_formerr;
        return true;
    }
    query->question_size = question.size - cursor.rest.size;
    memcpy(query->question, question.data, query->question_size);
    if ((query->flags & FLAGS_OPCODE) != 0 || class != ns_c_in) {
        query->fault = ns_r_notimpl;
    }
    return true;
}

static void begin(const struct dns_query *query, uint32_t flags, size_t answers, struct buffer *out)
{
    flags |= FLAG_RESPONSE | FLAG_RECURSION_AVAILABLE;
    flags |= query->flags & (FLAGS_OPCODE | FLAG_RECURSION_DESIRED);
    buffer_append_number(out, query->id, 2);
    buffer_append_number(out, flags, 2);
    buffer_append_number(out, query->question_size > 0, 2);
    buffer_append_number(out, (uint32_t)answers, 2);
    buffer_append_number(out, 0, 4);
    buffer_append(out, BYTES_OF(query->question, query->question_size));
}

void dns_answer(const struct dns_query *query, ns_rcode code, const uint32_t *addresses,
                size_t count, struct buffer *out)
{
    begin(query, code, count, out);
    for (size_t i = 0; i < count; i++) {
        buffer_append_number(out, POINTER_TO_QUESTION, 2);
        buffer_append_number(out, ns_t_a, 2);
        buffer_append_number(out, ns_c_in, 2);
        buffer_append_number(out, TTL_SECONDS, 4);
        buffer_append_number(out, NS_INADDRSZ, 2);
        buffer_append_number(out, addresses[i], NS_INADDRSZ);
    }
}

void dns_answer_with(const struct dns_query *query, struct bytes reply, size_t size_max,
                     struct buffer *out)
{
    if (reply.size < NS_HFIXEDSZ + query->question_size) {
        begin(query, ns_r_servfail, 0, out);
    } else if (reply.size > size_max) {
        begin(query, FLAG_TRUNCATED, 0, out);
    } else {
        buffer_append_number(out, query->id, 2);
        buffer_append(out, bytes_after(reply, 2));
        memcpy(out->data + NS_HFIXEDSZ, query->question, query->question_size); /* for its case */
    }
}
