// What a sandbox may reach. Its policy comes back as it was written, with strings or objects as rules.
import { get, url } from "../lib/api.js";
import { capitalize } from "../lib/format.js";
import { live } from "../ui/live.js";
import { chips, facts } from "../ui/widgets.js";

function ruleText(rule) {
  if (typeof rule === "string") {
    return rule;
  }
  const host = rule.domain ?? rule.exact_host ?? rule.wildcard_domain ?? rule.ip ?? rule.cidr ?? rule.host;
  const ports = rule.ports ?? (rule.port ? [rule.port] : []);
  const place = `${host}${ports.length > 0 ? `:${ports}` : ""}${rule.path_prefix ?? ""}`;
  return rule.methods?.length > 0 ? `${rule.methods} ${place}` : place;
}

/** A sandbox that was given no policy is as one with an empty policy. */
function emptyIfAbsent(error) {
  if (error.status !== 404) {
    throw error;
  }
  return {};
}

export function policyPanel(signal, sandboxId) {
  return live(signal, {
    isFinal: () => true,
    load: () => get(url`/v1/sandboxes/${sandboxId}/network-policy`, { signal }).catch(emptyIfAbsent),
    render: ({ egress, profiles }) => facts([
      ["Allowed", chips((egress?.allow ?? []).map(ruleText))],
      ["Denied", chips((egress?.deny ?? []).map(ruleText))],
      ["Profiles", chips(profiles ?? [])],
      ["Anything else", capitalize(egress?.default_action ?? "deny")],
    ], "roomy"),
  }).element;
}
