#include "screen.h"

bool screen_opening(const struct flow *flow, const struct sniff *sniff, struct verdict *verdict)
{
    if (sniff->kind == SNIFFED_MALFORMED && (flow->route.is_by_name || flow_inspects(flow))) {
        return verdict_refuse(verdict, "protocol", "it begins like TLS or HTTP, but is neither");
    }
    if (sniff->hides_name && flow->route.is_by_name) {
        return verdict_refuse(verdict, "name",
                              "its ClientHello is encrypted, and could ask for any name");
    }
    return true;
}

static bool screen_tls(struct flow *flow, const struct sniff *sniff, bool is_postgres,
                       struct verdict *verdict)
{
    if (!is_postgres) {
        flow->protocol = EGRESS_TLS;
    }
    if (flow->route.is_by_name && !route_agrees(&flow->route, sniff->host, verdict)) {
        return false;
    }
    if (!flow->route.is_by_name && policy_host_kind(sniff->host) == HOST_NAME) {
        host_normalise(bytes_of_text(sniff->host), flow->route.name);
    }
    return flow_may_relay(flow, verdict);
}

enum screening screen_relayed(struct flow *flow, struct bytes sent, size_t *passed,
                              struct verdict *verdict)
{
    CHARGE_EFFORT(flow_effort(flow));
    size_t prelude = sniff_postgres_prelude(sent);
    struct sniff sniff;
    sniff_bytes(bytes_after(sent, prelude), &sniff);
    if (sniff.kind == SNIFFED_PART || sniff.kind == SNIFFED_TEXT) {
        *passed = sniff.kind == SNIFFED_TEXT ? sent.size : prelude;
        if (sent.size < SNIFF_SIZE_MAX) {
            return SCREEN_MORE;
        }
        sniff.kind = SNIFFED_MALFORMED;
    }
    *passed = sent.size;
    if (sniff.kind == SNIFFED_HTTP) {
        flow->protocol = EGRESS_HTTP; /* a later policy may have to read it */
        if (policy_reads_requests(flow_policy(flow))) {
            verdict_refuse(verdict, "protocol", "an HTTP request came too late to be read");
            return SCREEN_REFUSED;
        }
    }
    bool is_clear = screen_opening(flow, &sniff, verdict) &&
                    (sniff.kind != SNIFFED_TLS || screen_tls(flow, &sniff, prelude > 0, verdict));
    return is_clear ? SCREEN_CLEAR : SCREEN_REFUSED;
}
