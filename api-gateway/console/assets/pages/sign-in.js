import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { capitalize } from "../lib/format.js";
import { session } from "../lib/session.js";
import { whileBusy } from "../ui/buttons.js";
import { field, input } from "../ui/fields.js";
import { brand } from "../ui/shell.js";
import { notice } from "../ui/widgets.js";

export function signInPage() {
  // It has no name, so that no submission of the form could put it in a URL.
  const keyInput = input(null, { type: "password", placeholder: "e2b_…", required: true });
  const submit = h("button.button.primary", { type: "submit" }, "Sign in");
  const problem = h("div.problem", { role: "alert" }, session.notice ? notice(session.notice, "warn") : null);

  async function signIn() {
    const key = keyInput.value.trim();
    if (!/^[!-~]+$/.test(key)) {
      throw new Error("An API key has only letters, digits and an underscore.");
    }
    session.begin(key, await get("/v1/keys/current", { key }));
  }

  function onsubmit(event) {
    event.preventDefault();
    whileBusy(submit, signIn).catch((error) => fill(problem, notice(capitalize(error.message), "bad")));
  }

  return h("main.sign-in", {},
    brand(),
    h("form.card.form", { onsubmit },
      h("h1", {}, "Sign in to the console"),
      field("API key", keyInput, "It is kept in this tab, until you sign out or close it."),
      problem,
      submit),
    h("p.quiet", {},
      "After ", h("code", {}, "warren up"), ", the key is ", h("code", {}, "WARREN_API_KEY"),
      " in the data directory's ", h("code", {}, "env"), " file."));
}
