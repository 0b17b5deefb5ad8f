/* The namespace has no way out, so no rule here keeps a guest in. They only lead its traffic to the
 * listeners, refuse the rest at once, and bound what it can make the host's kernel remember. */
#include <nftables/libnftables.h>
#include <stddef.h>
#include <string.h>

#include "common/core/memory.h"
#include "parts.h"
#include "schemas/guest_network.h"

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)

#define NEW_FLOWS_PER_SECOND "2000"
/* Nothing listens there, but for a benchmark that measures the bare tap. */
#define BASELINE_PORT "9"

/* What is neither TCP nor DNS is redirected too, because Linux 5.10 cannot reject any earlier. */
/* clang-format off */
static const char rules[] =
    "table inet warren {\n"
    "  chain source {\n"
    "    type filter hook prerouting priority raw; policy drop;\n"
    "    ip saddr " GUEST_ADDRESS " accept\n"
    "  }\n"
    "  chain steer {\n"
    "    type nat hook prerouting priority -100;\n"
    "    limit rate over " NEW_FLOWS_PER_SECOND "/second burst " NEW_FLOWS_PER_SECOND " packets drop\n"
    "    ip daddr " GUEST_GATEWAY " tcp dport " BASELINE_PORT " accept\n"
    "    meta l4proto tcp redirect to :" TEXT_OF(CONNECTIONS_PORT) "\n"
    "    udp dport 53 redirect to :" TEXT_OF(QUERIES_PORT) "\n"
    "    redirect\n"
    "  }\n"
    "  chain admit {\n"
    "    type filter hook input priority filter;\n"
    "    meta l4proto tcp accept\n"
    "    meta l4proto udp ct original proto-dst 53 accept\n"
    "    reject with icmp type admin-prohibited\n"
    "  }\n"
    "}\n";
/* clang-format on */

static const struct {
    const char *path;
    const char *value;
} settings[] = {
    /* Every refusal is sent, and not just one a second. */
    {"/proc/sys/net/ipv4/icmp_ratemask", "0"},
    /* Flows that are over leave the kernel's table soon. */
    {"/proc/sys/net/netfilter/nf_conntrack_tcp_timeout_time_wait", "5"},
    {"/proc/sys/net/netfilter/nf_conntrack_tcp_timeout_syn_recv", "10"},
    {"/proc/sys/net/netfilter/nf_conntrack_udp_timeout", "15"},
};

void rules_install(void)
{
    /* It is never freed: the process is about to exit, and the worker is waiting. */
    struct nft_ctx *context = nft_ctx_new(NFT_CTX_DEFAULT);
    require(context != NULL && nft_ctx_buffer_error(context) == 0, "use nftables");
    if (nft_run_cmd_from_buffer(context, rules) != 0) {
        const char *why = nft_ctx_get_error_buffer(context);
        give_up("cannot add nftables rules (%.*s). The kernel needs the modules nf_tables, "
                "nft_chain_nat, nft_redir, nft_ct, nft_limit and nft_reject_inet",
                (int)strcspn(why, "\n"), why);
    }
    /* The defaults work too, where /proc/sys is read-only. */
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        write_setting(settings[i].path, settings[i].value);
    }
}
