// A schema's form. The page holds the draft: moving and removing happen here, and the server draws whatever is new.
"use strict";

(() => {
  const listen = (name, listener) => document.addEventListener(name, listener, true);
  const byId = (id) => document.getElementById(id);
  const every = (selector, within = document) => [...within.querySelectorAll(selector)];
  const nodeNamed = (name) => byId(`field-${name}`);
  const lineage = (name) => name.split(".").map((_, index, tokens) => tokens.slice(0, index + 1).join("."));

  let edits = 0; // counted, to tell whether the form has changed since a request was sent

  // A JSON editor starts from what is saved, so it is no longer offered for a value that has been edited.
  function edited(where) {
    for (let node = where?.closest(".node"); node; node = node.parentElement.closest(".node")) {
      node.querySelector(":scope > :is(.stack, details) [data-act=json]:not(:scope .node *)")?.remove();
    }
    edits += 1;
    byId("editor").dataset.draft = "edited";
    outdateTest();
    check();
  }

  const check = () => byId("check") && htmx.trigger("#check", "check");

  // Typing or picking the value that a field inherits stores it too. Reset takes that back.
  function choose(control) {
    const node = control.closest(".node");
    const mode = node.querySelector(":scope > [value=choose]");
    if (!mode?.disabled) return;
    mode.disabled = false;
    node.querySelector("[data-act=choose]").remove();
    node.querySelector("[data-act=reset]").hidden = false;
    node.querySelector(".origin > span").dataset.saved = byId("editor").dataset.edited;
  }

  function sayOrigin(control) {
    const label = control.closest(".node").querySelector(".origin > span");
    const untouched = control.options
      ? control.selectedOptions[0].defaultSelected
      : control.value === control.defaultValue && control.checked === control.defaultChecked;
    label.dataset.saved ??= label.textContent;
    label.textContent = untouched ? label.dataset.saved : byId("editor").dataset.edited;
  }

  // A failure has been put into words by the page's own script, so it only means that nothing was drawn.
  function draw(source, act, target, swap, more = {}) {
    if (act !== "open") edits += 1;
    const values = { part: source.closest("[data-node]").dataset.node, act, ...more };
    return htmx.ajax("POST", byId("editor").dataset.part, { source, target, swap, values }).catch(() => {});
  }

  const loading = new WeakMap();
  function load(section) {
    const gap = section.querySelector(":scope > .inside > [data-unloaded]");
    if (gap && !loading.has(gap)) {
      const done = () => {
        loading.delete(gap);
        if (gap.isConnected) section.open = false;
        else mark();
      };
      loading.set(gap, draw(gap, "open", gap, "outerHTML").then(done));
    }
    return gap && loading.get(gap);
  }

  async function reveal(name) {
    for (const above of lineage(name)) {
      const section = nodeNamed(above)?.querySelector(":scope > details");
      if (!section) continue;
      section.open = true;
      await load(section);
    }
  }

  const nearest = (name) => ["", ...lineage(name)].map(nodeNamed).findLast(Boolean);
  const focusIn = (element) =>
    element?.querySelector("input:not([type=hidden], [name^='k.']), select, textarea, summary")?.focus();

  function mark() {
    if (!byId("verdict")) return;
    for (const slot of every("#fields [id^=error-]")) slot.textContent = "";
    for (const control of every("#fields [aria-invalid]")) control.removeAttribute("aria-invalid");
    for (const flag of every("#verdict [data-of]"))
      nodeNamed(flag.dataset.of)?.toggleAttribute("hidden", !("applies" in flag.dataset));
    for (const problem of every("#verdict [data-for]")) {
      const node = nearest(problem.dataset.for);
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
    await draw(button, "add", items, "beforeend", { key: key?.value ?? "" });
    if (items.lastElementChild === last) return;
    if (key) key.value = "";
    focusIn(items.lastElementChild);
    edited(items);
  }

  async function redraw(source, act) {
    const node = source.closest("[data-node]");
    await draw(source, act, node, "outerHTML");
    const drawn = nodeNamed(node.dataset.node);
    if (drawn !== node) edited(drawn.parentElement);
    return drawn;
  }

  // A branch that was left is kept, with what was typed in it, until the form is saved.
  const leftBranches = new WeakMap();
  async function switchBranch(chooser) {
    if (chooser.matches(".htmx-request")) return; // the switch that is under way goes on to this choice
    const node = chooser.closest("[data-node]");
    const [was, now] = [chooser.querySelector("[selected]")?.value, chooser.value];
    const left = leftBranches.get(node) ?? new Map();
    let next = left.get(now);
    if (next) node.replaceWith(next);
    else next = await redraw(chooser, "branch");
    const latest = chooser.value;
    chooser.value = was;
    if (next === node) return;
    if (!left.has(now) && node.matches(".group, .root")) carryTyping(node, next);
    leftBranches.set(next, left.set(was, node));
    const fresh = byId(chooser.id);
    fresh.focus();
    edited();
    if (latest === now || ![...fresh.options].some((option) => option.value === latest)) return;
    fresh.value = latest;
    await switchBranch(fresh);
  }

  function carryTyping(from, to) {
    for (const old of every("input[name^='f.']:not([type=hidden], [type=checkbox]), textarea", from)) {
      const fresh = byId(old.id);
      if (old.value !== old.defaultValue && to.contains(fresh) && fresh.type === old.type) fresh.value = old.value;
    }
  }

  // The neighbour is what moves, so that the button keeps the focus.
  function move(button) {
    const item = button.closest(".loose");
    if (button.dataset.move === "up" && item.previousElementSibling) item.after(item.previousElementSibling);
    if (button.dataset.move === "down" && item.nextElementSibling) item.before(item.nextElementSibling);
    edited(item);
  }

  function remove(button) {
    const item = button.closest(".loose");
    const neighbour = (item.nextElementSibling ?? item.previousElementSibling)?.querySelector(
      ":scope > .handles > [data-remove]",
    );
    (neighbour ?? item.closest(".body").querySelector(":scope > .adder > button"))?.focus();
    edited(item);
    item.remove();
  }

  // A search that fails finds nothing, and so hides nothing.
  async function findFields(source, text) {
    let matches;
    const handler = (_, { xhr }) => (matches = xhr.status === 200 && JSON.parse(xhr.responseText));
    await htmx.ajax("POST", byId("editor").dataset.find, { source, values: { text }, handler }).catch(() => {});
    return matches;
  }

  function fill(sections) {
    for (const [name, html] of Object.entries(sections)) {
      const gap = nodeNamed(name)?.querySelector(":scope > details > .inside > [data-unloaded]");
      if (gap && !loading.has(gap)) gap.outerHTML = html;
    }
    mark();
  }

  async function filter(box) {
    const text = box.value.trim();
    const isCurrent = () => box.isConnected && text === box.value.trim();
    const editsBefore = edits;
    const { names, summary = "", sections = {} } = (text && (await findFields(box, text))) || {};
    if (!isCurrent()) return;
    byId("found").textContent = summary;
    if (edits === editsBefore) fill(sections); // an edit may have redrawn what they belong in
    for (const name of names ?? []) if (isCurrent()) await reveal(name);
    if (!isCurrent()) return;
    const [found, above] = [new Set(names), new Set(names?.flatMap(lineage))];
    for (const node of every("#fields .node:not(.root)")) {
      const wanted =
        !names || above.has(node.dataset.node) || lineage(node.dataset.node).some((name) => found.has(name));
      (node.parentElement.matches(".loose") ? node.parentElement : node).classList.toggle("filtered-out", !wanted);
    }
  }

  async function goTo(name) {
    for (const hidden of every(".filtered-out")) hidden.classList.remove("filtered-out");
    if (byId("filter")) byId("filter").value = byId("found").textContent = "";
    await reveal(name);
    nearest(name).scrollIntoView({ block: "center" });
    focusIn(nearest(name));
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

  let filtering;
  listen("input", (event) => {
    const { target } = event;
    if (target.closest("[data-previewed]")) {
      htmx.trigger(target.form, "htmx:abort");
      byId("preview").replaceChildren();
    }
    if (target.matches("[data-all]")) for (const row of every("[name=row]")) row.checked = target.checked;
    if (target.matches("#filter, [data-key]")) event.stopPropagation(); // neither is an edit
    if (target.matches("#filter")) {
      clearTimeout(filtering);
      filtering = setTimeout(filter, 250, target);
    }
    if (target.matches("[data-key]")) edits += 1;
    if (target.matches("#fields [name]:not([data-branch])")) edited(target);
    if (target.matches("#fields [name^='f.']")) {
      choose(target);
      sayOrigin(target);
    }
    if (target.matches("#conflict [type=radio]")) {
      lateChoices.set(target.name, target);
      byId("undecided")?.remove();
    }
    if (target.matches("#another-key")) {
      outdateTest();
      sayCost();
    }
  });

  listen("change", ({ target }) => target.matches("[data-branch]") && switchBranch(target));
  listen("toggle", ({ target }) => target.open && load(target));
  listen("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("#filter, [data-key]")) return;
    event.preventDefault();
    event.target.parentElement.querySelector("[data-act=add]")?.click();
  });

  // ---- Taking turns

  // A write carries the revision that the last one left, so two at once would conflict with each other. And saving or
  // testing while a part is on its way would take a branch without its fields, or miss a reset.
  const WRITES = "#editor, #apply, #actions *, #sharing *";
  const underWay = new Map(); // the end of each request that others wait for, and whether it is a write

  listen("htmx:beforeSend", ({ detail: { elt, xhr, requestConfig } }) => {
    if (requestConfig.verb === "get" || !elt.matches(`${WRITES}, #check, #fields *`)) return;
    const ended = new Promise((resolve) => xhr.addEventListener("loadend", () => setTimeout(resolve)));
    underWay.set(ended, elt.matches(WRITES));
    ended.then(() => underWay.delete(ended));
  });

  listen("htmx:confirm", async (event) => {
    const { elt, triggeringEvent } = event.detail;
    if (!elt.matches(`${WRITES}, #probe`) || !underWay.size) return;
    event.preventDefault();
    const pressed = triggeringEvent.submitter ?? elt.querySelector("button:not([type=button])") ?? elt;
    pressed.ariaBusy = "true";
    await Promise.all(underWay.keys());
    pressed.ariaBusy = null;
    const redrawn = byId(elt.id)?.textContent === elt.textContent && elt.matches("button") && byId(elt.id);
    htmx.trigger(redrawn || elt, triggeringEvent.type);
  });

  // A poll that is answered during a write can already see that write, and would report it as someone else's.
  listen("htmx:beforeOnLoad", (event) => {
    if (event.detail.elt.matches("[data-poll]") && [...underWay.values()].includes(true)) event.preventDefault();
  });

  // ---- Saving

  let editsWhenSent = 0;
  const lateChoices = new Map(); // the sides that were chosen in a conflict after the form was last sent

  listen("htmx:beforeSend", ({ detail: { elt } }) => {
    if (elt.matches("#editor, #apply")) editsWhenSent = edits;
    if (elt.matches("#editor, #apply, #check")) lateChoices.clear();
  });

  // A save's answer is the form drawn afresh. If it was edited meanwhile it stays, and tells the server what it has sent.
  listen("htmx:beforeSwap", ({ detail }) => {
    const { xhr, requestConfig } = detail;
    if (!requestConfig.elt.matches("#editor, #apply") || xhr.status !== 200 || edits === editsWhenSent) return;
    const fresh = new DOMParser().parseFromString(xhr.responseText, "text/html");
    const sent = new URLSearchParams(requestConfig.formData);
    sent.delete("sent");
    byId("sent").value = sent;
    byId("revision").value = fresh.getElementById("revision").value;
    detail.swapOverride = "none";
    // The conflict holds the button that sent this, which htmx needs in the page until it has put the answer in.
    queueMicrotask(() => {
      for (const id of ["conflict", "news"]) byId(id).replaceChildren();
      check();
    });
  });

  // Choosing "mine" holds only against the revision that was on the screen.
  listen("htmx:oobBeforeSwap", ({ target, detail: { fragment } }) => {
    if (target.id !== "conflict") return;
    const isSameRevision = byId("compared")?.value === fragment.querySelector("#compared").value;
    for (const { id, value } of lateChoices.values()) {
      const radio = fragment.querySelector(`#${CSS.escape(id)}`);
      if (radio && (isSameRevision || value === "theirs")) radio.checked = true;
    }
  });

  // ---- The cards beside the form

  function sayCost() {
    const cost = byId("cost");
    if (cost) cost.textContent = byId("another-key").value.trim() ? cost.dataset.withKey : cost.dataset.plain;
  }

  function outdateTest() {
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

  // What depends on the saved entry is asked for again when that changes, here or anywhere else.
  let [revision, basis] = [byId("revision")?.value, byId("basis")?.textContent];
  listen("htmx:afterSettle", ({ detail }) => {
    if (!byId("editor")) return;
    const basisChanged = basis !== byId("basis").textContent;
    if (basisChanged || revision !== byId("revision").value) refreshExport();
    if (basisChanged && detail.requestConfig.elt.matches("[data-poll]")) check();
    [revision, basis] = [byId("revision").value, byId("basis").textContent];
    sayCost();
    mark();
  });

  mark();
})();
