/* A guest's DNS query. glibc's parser, as the guest's own would, must read each answer to it, and
 * find there the question that was asked. The same bytes also serve as a resolver's reply. */
#include <ctype.h>

#include "dns_message.h"
#include "fuzz.h"

static void check_name(const struct dns_query *query, const char *by_glibc)
{
    /* `?` stands for a byte that no rule matches, and glibc escapes those in its own way. */
    assert(strchr(query->name, '?') != NULL || strcasecmp(query->name, by_glibc) == 0 ||
           (query->name[0] == '\0' && text_equal(by_glibc, ".")));
    for (const char *at = query->name; *at != '\0'; at++) {
        assert(islower((uint8_t)*at) || isdigit((uint8_t)*at) || strchr("-_.?", *at) != NULL);
    }
}

static void check_answer(const struct dns_query *query)
{
    static const uint32_t addresses[] = {0xc0000201, 0xc0000202};
    size_t count = query->fault == 0 ? COUNT_OF(addresses) : 0;
    AUTO_BUFFER answer = {0};
    dns_answer(query, query->fault, addresses, count, &answer);
    assert(answer.size <= NS_PACKETSZ);

    ns_msg message;
    int status = ns_initparse(answer.data, (int)answer.size, &message);
    assert(status == 0 && ns_msg_id(message) == query->id);
    assert(ns_msg_count(message, ns_s_an) == count);
    if (count > 0) {
        ns_rr record;
        status = ns_parserr(&message, ns_s_qd, 0, &record);
        assert(status == 0 && ns_rr_type(record) == query->type);
        check_name(query, record.name);
        status = ns_parserr(&message, ns_s_an, 1, &record);
        assert(status == 0 && ns_get32(ns_rr_rdata(record)) == addresses[1]);
    }
}

void fuzz_one(struct bytes input)
{
    struct dns_query query;
    if (!dns_query_parse(input, &query)) {
        return;
    }
    assert(strlen(query.name) <= HOST_NAME_SIZE_MAX);
    check_answer(&query);

    AUTO_BUFFER relayed = {0};
    struct bytes reply = BYTES_OF(input.data, MIN(input.size, query.id));
    dns_answer_with(&query, reply, NS_PACKETSZ, &relayed);
    assert(relayed.size >= NS_HFIXEDSZ && relayed.size <= NS_PACKETSZ);
    assert(ns_get16(relayed.data) == query.id);
}
