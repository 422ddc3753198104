// Routes `#/model/view/tab?query` to a view.

import { annotateView } from "./annotate/view.js";
import { outbox } from "./annotate/outbox.js";
import { showOutbox } from "./annotate/outbox-banner.js";
import { documentsView } from "./documents/list.js";
import * as api from "./lib/api.js";
import { loadCapabilities } from "./lib/capabilities.js";
import { ignoreSecondClicks } from "./lib/clicks.js";
import { byId, fill, find, focus, h } from "./lib/dom.js";
import { Page } from "./lib/page.js";
import { kept, session, whenPersonChanges } from "./lib/session.js";
import { showMasthead, signIn } from "./masthead.js";
import { welcome } from "./model/create.js";
import { dataView } from "./model/data.js";
import { evaluationView } from "./model/evaluation.js";
import { overview } from "./model/overview.js";
import { patternsView } from "./model/patterns.js";
import { abandoned } from "./model/ready.js";
import { settingsView } from "./model/settings.js";
import { sourcesView } from "./model/sources.js";
import { tagsView } from "./model/tags.js";
import { versionsView } from "./model/versions.js";
import { linkButton } from "./parts/controls.js";
import { dismiss } from "./parts/notices.js";
import { empty, failure, lacksScope, loading } from "./parts/states.js";
import { setCorpusLanguage } from "./parts/text.js";
import { concordanceView } from "./review/concordance.js";
import { featuresView } from "./review/features.js";
import { historyView } from "./review/history.js";
import { searchView } from "./review/search.js";
import { suspectsView } from "./review/suspects.js";
import { tryView } from "./try/view.js";

/** @typedef {(page: Page) => Content | Promise<Content>} Show */
/** @typedef {{ name: string, title: string, scope: Api.Scope, show: Show }} Tab */
/** @typedef {{ name: string, title: string, tabs: Tab[] }} View */

/**
 * @param {string} name
 * @param {string} title
 * @param {Api.Scope} scope
 * @param {Show} show
 */
const tab = (name, title, scope, show) => ({ name, title, scope, show });
const VIEWS = [
  { name: "try", title: "Try", tabs: [tab("", "Try", "tag", tryView)] },
  { name: "annotate", title: "Annotate", tabs: [tab("", "Annotate", "annotate", annotateView)] },
  {
    name: "documents",
    title: "Documents",
    tabs: [tab("", "Documents", "annotate", documentsView)],
  },
  {
    name: "review",
    title: "Review",
    tabs: [
      tab("errors", "Suspected errors", "annotate", suspectsView),
      tab("features", "Features", "annotate", featuresView),
      tab("search", "Search", "annotate", searchView),
      tab("concordance", "Concordance", "annotate", concordanceView),
      tab("history", "History", "annotate", historyView),
    ],
  },
  {
    name: "model",
    title: "Model",
    tabs: [
      tab("overview", "Overview", "tag", overview),
      tab("data", "Data", "annotate", dataView),
      tab("patterns", "Patterns", "annotate", patternsView),
      tab("sources", "Head start", "admin", sourcesView),
      tab("tags", "Tags", "tag", tagsView),
      tab("evaluation", "Evaluation", "annotate", evaluationView),
      tab("versions", "Versions", "tag", versionsView),
      tab("settings", "Settings", "admin", settingsView),
    ],
  },
];

const main = byId("main");
let visit = new AbortController();

async function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  fill(main, loading());
  const content = await open(signal).catch((error) => failure(error, route));
  if (signal.aborted) return;
  fill(main, content);
  focus(find(main, "[data-first]") ?? main);
}

/** @param {AbortSignal} signal */
async function open(signal) {
  const [path, query] = location.hash.slice(2).split("?");
  const [wanted, viewName, tabName] = path.split("/");
  session.know(await api.get("caller"));
  const [models] = await Promise.all([api.all("models", "models"), loadCapabilities()]);
  const names = models.map(({ name }) => name);
  const name = wanted || (names.includes(kept.get("model")) ? kept.get("model") : names[0]);
  const model = names.includes(name) ? await api.get(`models/${name}`) : null;
  if (signal.aborted) return null;
  const view = VIEWS.find((one) => one.name === viewName) ?? VIEWS[0];
  showMasthead({ names, model, views: VIEWS, view });
  document.title = model ? `${view.title} · ${name} · Geiton` : "Geiton";
  const download = !model && wanted && (await abandoned(wanted));
  if (download) return download;
  if (!names.length) return welcome(signal, route);
  if (!model) {
    const advice = "It may have been deleted, or your token may be for another.";
    return empty(`There is no model “${name}”`, advice, linkButton("Open another", "#/"));
  }
  kept.set("model", name);
  setCorpusLanguage(model.language);
  return framed(new Page(model, new URLSearchParams(query), signal), view, tabName);
}

/**
 * @param {Page} page
 * @param {View} view
 * @param {string | undefined} tabName
 */
async function framed(page, view, tabName) {
  const current = view.tabs.find(({ name }) => name === tabName) ?? view.tabs[0];
  /** @param {Tab} one */
  const link = (one) =>
    h(
      "a",
      { href: page.link(`${view.name}/${one.name}`), "aria-current": one === current && "page" },
      one.title,
    );
  return [
    h("h1.unseen", `${current.title}: ${page.model.name}`),
    view.tabs.length > 1 && h("nav.tabs", { "aria-label": view.title }, view.tabs.map(link)),
    session.may(current.scope)
      ? await current.show(page)
      : empty("Not with this token", lacksScope(current.scope, "This view")),
  ];
}

api.whenUnauthorised(signIn);
whenPersonChanges(route);
ignoreSecondClicks();
byId("skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", () => {
  dismiss();
  // A dialog opened by the previous view must not act on the new one.
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  route();
});
showOutbox();
route().then(() => outbox.flush());
