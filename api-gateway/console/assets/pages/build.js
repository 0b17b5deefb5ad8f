// One build of a template, with its log as it comes.
import { call, get, url } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { follow } from "../lib/events.js";
import { runTime, shape, shortDigest } from "../lib/format.js";
import { button } from "../ui/buttons.js";
import { live } from "../ui/live.js";
import { Output } from "../ui/output.js";
import { card, chips, copyableId, facts, notice, page, pageHeader, timeAgo, workBadge } from "../ui/widgets.js";

function summary(build, refresh) {
  const cancel = () => call("POST", url`/v1/builds/${build.id}:cancel`).then(refresh);
  const version = build.template_digest &&
    h("a", { href: url`#/templates/${build.template}` }, h("code", {}, shortDigest(build.template_digest)));
  return page(
    pageHeader({
      parent: ["Templates", "#/templates"],
      title: `Build of ${build.template}`,
      status: workBadge(build.state),
      about: copyableId(build.id),
      actions: !build.finished_at && button("Cancel build", cancel, { symbol: "stop" }),
    }),
    build.error && notice(build.error.message, "bad"),
    card(null, facts([
      ["Tags", chips(build.tags)],
      ["Size", shape(build.resources)],
      ["Host", build.node],
      ["Submitted", timeAgo(build.created_at)],
      ["Ran for", build.finished_at && runTime(build)],
      ["Version", version],
    ])));
}

function followLog(signal, id, onEnd) {
  const output = new Output("Log", "Waiting for the build to start…");
  follow(url`/v1/builds/${id}/logs`, signal, (type, data) => {
    if (type === "line") {
      output.append(`${data.text}\n`, data.type === "status" ? "remark" : "stdout");
    } else if (type === "error") {
      output.remark(data.message);
    } else if (type === "end") {
      output.placeholder = "There is no log.";
      onEnd();
    }
  });
  return output.element;
}

export function buildPage(signal, id) {
  const log = h("div");
  const view = live(signal, {
    load: () => get(url`/v1/builds/${id}`, { signal }),
    isFinal: (build) => Boolean(build.finished_at),
    render(build) {
      if (!log.hasChildNodes()) {
        fill(log, card("Log", followLog(signal, id, view.refresh)));
      }
      return summary(build, view.refresh);
    },
  });
  return page(view.element, log);
}
