// The form that is built from a plugin's schema. The draft lives only in the page. Items are moved and removed here,
// and the server renders any part that is new.
"use strict";

(() => {
  const listen = (name, listener) => document.addEventListener(name, listener, true);
  const byId = (id) => document.getElementById(id);
  const queryAll = (selector, within = document) => [...within.querySelectorAll(selector)];
  const nodeNamed = (name) => byId(`field-${name}`);
  // "a.b.c" gives ["a", "a.b", "a.b.c"].
  const pathTo = (name) => name.split(".").map((_, index, segments) => segments.slice(0, index + 1).join("."));

  let editCount = 0; // counted, to tell whether the form has changed since a request was sent

  // Records an edit, and withdraws the JSON editor from the edited node and those above it: that editor starts from
  // the saved value, so it would lose the edit.
  function recordEdit(element) {
    for (let node = element?.closest(".node"); node; node = node.parentElement.closest(".node")) {
      node.querySelector(":scope > :is(.stack, details) [data-act=json]:not(:scope .node *)")?.remove();
    }
    editCount += 1;
    byId("editor").dataset.draft = "edited";
    markTestOutdated();
    checkDraft();
  }

  const checkDraft = () => byId("check") && htmx.trigger("#check", "check");

  // Once a field is edited, its value is stored even if it equals the inherited one. Reset undoes that.
  function storeExplicitly(control) {
    const node = control.closest(".node");
    const mode = node.querySelector(":scope > [value=choose]");
    if (!mode?.disabled) return;
    mode.disabled = false;
    node.querySelector("[data-act=choose]").remove();
    node.querySelector("[data-act=reset]").hidden = false;
    node.querySelector(".value-source > span").dataset.saved = byId("editor").dataset.edited;
  }

  function showSource(control) {
    const label = control.closest(".node").querySelector(".value-source > span");
    const untouched = control.options
      ? control.selectedOptions[0].defaultSelected
      : control.value === control.defaultValue && control.checked === control.defaultChecked;
    label.dataset.saved ??= label.textContent;
    label.textContent = untouched ? label.dataset.saved : byId("editor").dataset.edited;
  }

  // Asks the server for one part of the form. Errors are ignored here, because app.js has already shown them.
  function requestPart(source, act, target, swap, extraValues = {}) {
    if (act !== "open") editCount += 1;
    const values = { part: source.closest("[data-node]").dataset.node, act, ...extraValues };
    return htmx.ajax("POST", byId("editor").dataset.part, { source, target, swap, values }).catch(() => {});
  }

  const loading = new WeakMap();
  function loadSection(section) {
    const placeholder = section.querySelector(":scope > .inside > [data-unloaded]");
    if (placeholder && !loading.has(placeholder)) {
      const done = () => {
        loading.delete(placeholder);
        if (placeholder.isConnected) section.open = false;
        else showProblems();
      };
      loading.set(placeholder, requestPart(placeholder, "open", placeholder, "outerHTML").then(done));
    }
    return placeholder && loading.get(placeholder);
  }

  async function reveal(name) {
    for (const ancestor of pathTo(name)) {
      const section = nodeNamed(ancestor)?.querySelector(":scope > details");
      if (!section) continue;
      section.open = true;
      await loadSection(section);
    }
  }

  const nearestNode = (name) => ["", ...pathTo(name)].map(nodeNamed).findLast(Boolean);
  const focusIn = (element) =>
    element?.querySelector("input:not([type=hidden], [name^='k.']), select, textarea, summary")?.focus();

  // Applies the server's last check (#problems): hides the fields that do not apply, and puts each problem by its field.
  function showProblems() {
    if (!byId("problems")) return;
    for (const slot of queryAll("#fields [id^=error-]")) slot.textContent = "";
    for (const control of queryAll("#fields [aria-invalid]")) control.removeAttribute("aria-invalid");
    for (const flag of queryAll("#problems [data-of]"))
      nodeNamed(flag.dataset.of)?.toggleAttribute("hidden", !("applies" in flag.dataset));
    for (const problem of queryAll("#problems [data-for]")) {
      const node = nearestNode(problem.dataset.for);
      const exact = node.dataset.node === problem.dataset.for;
      node.hidden = false;
      byId(`error-${node.dataset.node}`).textContent ||= (exact ? problem.lastElementChild : problem).textContent;
      byId(`f-${node.dataset.node}`)?.setAttribute("aria-invalid", "true");
    }
  }

  async function add(button) {
    const key = button.parentElement.querySelector("[data-key]");
    const items = button.closest(".body").querySelector(":scope > .items");
    const last = items.lastElementChild;
    await requestPart(button, "add", items, "beforeend", { key: key?.value ?? "" });
    if (items.lastElementChild === last) return;
    if (key) key.value = "";
    focusIn(items.lastElementChild);
    recordEdit(items);
  }

  async function redraw(source, act) {
    const node = source.closest("[data-node]");
    await requestPart(source, act, node, "outerHTML");
    const drawn = nodeNamed(node.dataset.node);
    if (drawn !== node) recordEdit(drawn.parentElement);
    return drawn;
  }

  // Branches that were switched away from are kept until the form is saved, so switching back restores what was typed.
  const keptBranches = new WeakMap();
  async function switchBranch(chooser) {
    if (chooser.matches(".htmx-request")) return; // The switch in flight picks up this choice when it ends.
    const node = chooser.closest("[data-node]");
    const [oldBranch, newBranch] = [chooser.querySelector("[selected]")?.value, chooser.value];
    const kept = keptBranches.get(node) ?? new Map();
    let next = kept.get(newBranch);
    if (next) node.replaceWith(next);
    else next = await redraw(chooser, "branch");
    const latest = chooser.value;
    chooser.value = oldBranch;
    if (next === node) return;
    if (!kept.has(newBranch) && node.matches(".group, .root")) copyTypedValues(node, next);
    keptBranches.set(next, kept.set(oldBranch, node));
    const fresh = byId(chooser.id);
    fresh.focus();
    recordEdit();
    if (latest === newBranch || ![...fresh.options].some((option) => option.value === latest)) return;
    fresh.value = latest;
    await switchBranch(fresh);
  }

  function copyTypedValues(from, to) {
    for (const oldControl of queryAll("input[name^='f.']:not([type=hidden], [type=checkbox]), textarea", from)) {
      const fresh = byId(oldControl.id);
      if (oldControl.value !== oldControl.defaultValue && to.contains(fresh) && fresh.type === oldControl.type)
        fresh.value = oldControl.value;
    }
  }

  // Move the neighbour, not the item: moving the item would take the focus off its button.
  function move(button) {
    const item = button.closest(".loose");
    if (button.dataset.move === "up" && item.previousElementSibling) item.after(item.previousElementSibling);
    if (button.dataset.move === "down" && item.nextElementSibling) item.before(item.nextElementSibling);
    recordEdit(item);
  }

  function remove(button) {
    const item = button.closest(".loose");
    const neighbour = (item.nextElementSibling ?? item.previousElementSibling)?.querySelector(
      ":scope > .handles > [data-remove]",
    );
    (neighbour ?? item.closest(".body").querySelector(":scope > .adder > button"))?.focus();
    recordEdit(item);
    item.remove();
  }

  // If the request fails there are no matches to return, and the caller hides no field.
  async function findFields(source, text) {
    let matches;
    const handler = (_, { xhr }) => (matches = xhr.status === 200 && JSON.parse(xhr.responseText));
    await htmx.ajax("POST", byId("editor").dataset.find, { source, values: { text }, handler }).catch(() => {});
    return matches;
  }

  function fillSections(sections) {
    for (const [name, html] of Object.entries(sections)) {
      const placeholder = nodeNamed(name)?.querySelector(":scope > details > .inside > [data-unloaded]");
      if (placeholder && !loading.has(placeholder)) placeholder.outerHTML = html;
    }
    showProblems();
  }

  async function filter(searchInput) {
    const text = searchInput.value.trim();
    const isCurrent = () => searchInput.isConnected && text === searchInput.value.trim();
    const editCountBefore = editCount;
    const { names, summary = "", sections = {} } = (text && (await findFields(searchInput, text))) || {};
    if (!isCurrent()) return;
    byId("found").textContent = summary;
    if (editCount === editCountBefore) fillSections(sections); // After an edit, these sections may be out of date.
    for (const name of names ?? []) if (isCurrent()) await reveal(name);
    if (!isCurrent()) return;
    const [found, ancestors] = [new Set(names), new Set(names?.flatMap(pathTo))];
    for (const node of queryAll("#fields .node:not(.root)")) {
      const wanted =
        !names || ancestors.has(node.dataset.node) || pathTo(node.dataset.node).some((name) => found.has(name));
      (node.parentElement.matches(".loose") ? node.parentElement : node).classList.toggle("filtered-out", !wanted);
    }
  }

  async function goTo(name) {
    for (const element of queryAll(".filtered-out")) element.classList.remove("filtered-out");
    if (byId("filter")) byId("filter").value = byId("found").textContent = "";
    await reveal(name);
    nearestNode(name).scrollIntoView({ block: "center" });
    focusIn(nearestNode(name));
  }

  listen("click", async ({ target }) => {
    const button = target.closest("#editor :is(button, a)");
    const data = button?.dataset ?? {};
    if (data.act === "add") add(button);
    else if (data.act) focusIn(await redraw(button, data.act));
    else if (data.move) move(button);
    else if ("remove" in data) remove(button);
    else if ("reveal" in data) goTo(button.parentElement.dataset.for);
    else if ("discard" in data) byId("editor").dataset.draft = "";
  });

  let filterTimer;
  listen("input", (event) => {
    const { target } = event;
    if (target.closest("[data-previewed]")) {
      htmx.trigger(target.form, "htmx:abort");
      byId("preview").replaceChildren();
    }
    if (target.matches("[data-all]")) for (const row of queryAll("[name=row]")) row.checked = target.checked;
    if (target.matches("#filter, [data-key]")) event.stopPropagation(); // Typing in these does not change the draft.
    if (target.matches("#filter")) {
      clearTimeout(filterTimer);
      filterTimer = setTimeout(filter, 250, target);
    }
    if (target.matches("[data-key]")) editCount += 1;
    if (target.matches("#fields [name]:not([data-branch])")) recordEdit(target);
    if (target.matches("#fields [name^='f.']")) {
      storeExplicitly(target);
      showSource(target);
    }
    if (target.matches("#conflict [type=radio]")) {
      unsentChoices.set(target.name, target);
      byId("undecided")?.remove();
    }
    if (target.matches("#another-key")) {
      markTestOutdated();
      showCost();
    }
  });

  listen("change", ({ target }) => target.matches("[data-branch]") && switchBranch(target));
  listen("toggle", ({ target }) => target.open && loadSection(target));
  listen("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("#filter, [data-key]")) return;
    event.preventDefault();
    event.target.parentElement.querySelector("[data-act=add]")?.click();
  });

  // ---- One request at a time

  // Writes and connection tests wait for the requests in flight. Each write sends the revision that the previous one
  // returned, so two at once would conflict. And while a part is still loading, the form is incomplete.
  const WRITES = "#editor, #apply, #actions *, #sharing *";
  const requestsInFlight = new Map(); // a promise of each request's end -> whether that request is a write

  listen("htmx:beforeSend", ({ detail: { elt, xhr, requestConfig } }) => {
    if (requestConfig.verb === "get" || !elt.matches(`${WRITES}, #check, #fields *`)) return;
    const ended = new Promise((resolve) => xhr.addEventListener("loadend", () => setTimeout(resolve)));
    requestsInFlight.set(ended, elt.matches(WRITES));
    ended.then(() => requestsInFlight.delete(ended));
  });

  listen("htmx:confirm", async (event) => {
    const { elt, triggeringEvent } = event.detail;
    if (!elt.matches(`${WRITES}, #probe`) || !requestsInFlight.size) return;
    event.preventDefault();
    const pressed = triggeringEvent.submitter ?? elt.querySelector("button:not([type=button])") ?? elt;
    pressed.ariaBusy = "true";
    await Promise.all(requestsInFlight.keys());
    pressed.ariaBusy = null;
    const redrawn = byId(elt.id)?.textContent === elt.textContent && elt.matches("button") && byId(elt.id);
    htmx.trigger(redrawn || elt, triggeringEvent.type);
  });

  // Drop a poll's answer during a write. It may already include that write, and would report it as someone else's.
  listen("htmx:beforeOnLoad", (event) => {
    if (event.detail.elt.matches("[data-poll]") && [...requestsInFlight.values()].includes(true))
      event.preventDefault();
  });

  // ---- Saving

  let editCountWhenSent = 0;
  const unsentChoices = new Map(); // the sides that were chosen in a conflict after the form was last sent

  listen("htmx:beforeSend", ({ detail: { elt } }) => {
    if (elt.matches("#editor, #apply")) editCountWhenSent = editCount;
    if (elt.matches("#editor, #apply, #check")) unsentChoices.clear();
  });

  // A save is answered with a fresh form. If the user has edited since sending, keep their form instead: take only the
  // new revision, and put what was saved in #sent so that the server can tell the newer edits from it.
  listen("htmx:beforeSwap", ({ detail }) => {
    const { xhr, requestConfig } = detail;
    if (!requestConfig.elt.matches("#editor, #apply") || xhr.status !== 200 || editCount === editCountWhenSent) return;
    const fresh = new DOMParser().parseFromString(xhr.responseText, "text/html");
    const sent = new URLSearchParams(requestConfig.formData);
    sent.delete("sent");
    byId("sent").value = sent;
    byId("revision").value = fresh.getElementById("revision").value;
    detail.swapOverride = "none";
    // Clear these after the swap: #conflict may hold the button that sent the request, and htmx still needs it.
    queueMicrotask(() => {
      for (const id of ["conflict", "news"]) byId(id).replaceChildren();
      checkDraft();
    });
  });

  // When the conflict table is redrawn, keep the sides chosen since the form was sent. "Mine" is kept only if the
  // other revision is still the same, so that nobody overwrites a change that they have not seen.
  listen("htmx:oobBeforeSwap", ({ target, detail: { fragment } }) => {
    if (target.id !== "conflict") return;
    const isSameRevision = byId("compared")?.value === fragment.querySelector("#compared").value;
    for (const { id, value } of unsentChoices.values()) {
      const radio = fragment.querySelector(`#${CSS.escape(id)}`);
      if (radio && (isSameRevision || value === "theirs")) radio.checked = true;
    }
  });

  // ---- The cards beside the form

  function showCost() {
    const cost = byId("cost");
    if (cost) cost.textContent = byId("another-key").value.trim() ? cost.dataset.withKey : cost.dataset.plain;
  }

  function markTestOutdated() {
    if (byId("probe")) byId("outdated").hidden = !byId("outcome").hasChildNodes() && !byId("testing").hasChildNodes();
  }

  listen("htmx:beforeSend", ({ detail: { elt, xhr } }) => {
    if (elt.id === "export-row") byId("exported").replaceChildren();
    if (elt.id !== "probe") return;
    byId("outcome").replaceChildren();
    byId("outdated").hidden = true;
    byId("testing").textContent = byId("testing").dataset.text;
    xhr.addEventListener("loadend", () => {
      byId("testing").replaceChildren();
      if (!byId("outcome").hasChildNodes()) byId("outdated").hidden = true;
    });
  });

  function refreshExport() {
    const isOpen = byId("exported").hasChildNodes() || byId("export-row").matches(".htmx-request");
    if (isOpen) htmx.trigger("#export-row", "outdated");
  }

  // When the saved entry changes, in this page or elsewhere, refresh the export and check the draft again.
  let [revision, basis] = [byId("revision")?.value, byId("basis")?.textContent];
  listen("htmx:afterSettle", ({ detail }) => {
    if (!byId("editor")) return;
    const basisChanged = basis !== byId("basis").textContent;
    if (basisChanged || revision !== byId("revision").value) refreshExport();
    if (basisChanged && detail.requestConfig.elt.matches("[data-poll]")) checkDraft();
    [revision, basis] = [byId("revision").value, byId("basis").textContent];
    showCost();
    showProblems();
  });

  showProblems();
})();
