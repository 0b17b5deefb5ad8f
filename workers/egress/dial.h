/* The connections that the gateway makes: flow_dial of flow.h, and what else the daemon needs.
 *
 *   gateway -> [the operator's proxy] -> [the sandbox's proxy] -> the route's origin */
#pragma once

#include "flow_state.h"

/* Reads --egress-proxy. */
bool dials_start(struct error *err);

/* Dials before the guest has spoken, as flow->early. `on_news` is called once if the origin speaks
 * or the dial fails before flow_dial takes it over. */
void dial_early(struct flow *flow, task_fn on_news, void *context);
void dial_forget_news(struct flow *flow);

/* Whether the ceilings allow the sandbox's own proxy, if it has one. It fills `verdict` only to
 * refuse. */
bool dial_may_use_proxy(const struct flow *flow, struct verdict *verdict);
