// The page header: the model switcher, the views, and the user's name and token.

import { release } from "./annotate/leases.js";
import * as api from "./lib/api.js";
import { byId, defined, fill, h } from "./lib/dom.js";
import { kept, session } from "./lib/session.js";
import { askForModel } from "./model/create.js";
import { button, field, input, select } from "./parts/controls.js";
import { ask } from "./parts/dialogs.js";

/** @import { View } from "./main.js" */

/** @type {Promise<void> | null} */
let signingIn = null;

/** @param {{ names: string[], model: Api.Model | null, views: View[], view: View }} options */
export function showMasthead({ names, model, views, view }) {
  const choices = [...(model ? [] : [["", "Choose…"]]), ...names.map((name) => [name, name])];
  const switcher = select("model", choices, model?.name);
  switcher.ariaLabel = "Current model";
  switcher.addEventListener("change", () => (location.hash = `#/${switcher.value}/${view.name}`));
  fill(
    byId("models"),
    names.length > 0 && [switcher, session.mayCreate && button("New model", askForModel, "quiet")],
  );
  /** @param {View} one */
  const link = (one) =>
    h(
      "a",
      { href: `#/${defined(model).name}/${one.name}`, "aria-current": one === view && "page" },
      one.title,
    );
  fill(byId("views"), model && views.map(link));
  const person = button(session.annotator, () => askForName(model), "quiet");
  person.ariaLabel = `Labelling as ${session.annotator}`;
  fill(byId("person"), h("a.button.quiet.api", { href: "docs/" }, "API"), person);
}

/** Ask for a token until the service accepts one. Concurrent calls share one dialog. */
export function signIn() {
  const advice = kept.get("token")
    ? "The token kept in this browser is no longer valid."
    : "This service needs a token. Ask whoever runs it for one.";
  const secret = input("token", { type: "password", required: true });
  const before = session.caller?.name;
  signingIn ??= ask({
    title: "Sign in",
    content: [h("p", advice), field("Token", secret, "It is kept in this browser.")],
    confirm: "Sign in",
    required: true,
    act: ({ token }) => adopt(token.trim()),
  }).then(() => {
    signingIn = null;
    if (before && before !== session.caller?.name) dispatchEvent(new Event("hashchange"));
  });
  return signingIn;
}

/** @param {string} token */
async function adopt(token) {
  const invalid = new Error("That token is not valid. Check that all of it was copied.");
  if (!/^[ -~]+$/.test(token)) throw invalid;
  const caller = await api.get("caller", {}, { token }).catch((error) => {
    throw error.status === 401 ? invalid : error;
  });
  session.adopt(token, caller);
}

/** @param {Api.Model | null} model */
async function askForName(model) {
  const hasToken = kept.get("token") !== null;
  const { name, scope } = defined(session.caller);
  const given = input("name", { value: session.annotator, maxlength: 100, required: true });
  const forget = () => {
    sessionStorage.clear();
    kept.remove("token");
    kept.remove("annotator");
    location.reload();
  };
  // Signing out must work offline too.
  const signOut = () => release(model, forget).catch(forget);
  const isRenamed = await ask({
    title: "Who is labelling?",
    content: [
      field("Your name", given, "It goes into the history of each label that you give."),
      hasToken && h("p.hint", `Signed in with the token ${name}, of the scope “${scope}”.`),
    ],
    confirm: "Save",
    extra: hasToken && button("Sign out", signOut),
    async act(values) {
      const annotator = values.name.replace(/\p{C}/gu, "").replace(/\s+/g, " ").trim();
      if (!annotator) throw new Error("Give a name.");
      const rename = () => kept.set("annotator", annotator);
      // Release the old name's requests, or nobody would be asked them until their leases expire.
      await (annotator === session.annotator ? rename() : release(model, rename));
    },
  });
  if (isRenamed) dispatchEvent(new Event("hashchange"));
}
