// The little that htmx leaves to do on every page: sending once, showing failures, live updates, and copying.
"use strict";

const toast = document.getElementById("toast");
const cookie = (name) => document.cookie.match(`(?:^|; )${name}=([^;]*)`)?.[1];
const isPoll = (element) => element.hasAttribute("data-poll");
const on = (name, listener, options) => document.addEventListener(name, listener, options);

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `dshweb_zone=${zone}; path=${document.body.dataset.root}; max-age=31536000; samesite=lax`;

// The token comes from the cookie, so that a draft can still be saved after signing in again in another tab.
on("htmx:configRequest", ({ detail }) => {
  detail.parameters.delete("csrfmiddlewaretoken");
  detail.headers["X-CSRFToken"] = cookie("dshweb_csrf");
});

// ---- Sending once

// What each form or button is posting: { xhr, contents, editedSince }. After a redirect it stays until the page goes.
const posting = new Map();

function contentsOf(element, submitter) {
  const fields = [...new FormData(element.closest("form") ?? undefined)];
  const values = fields.map(([name, value]) => [name, value instanceof File ? [value.name, value.size] : value]);
  return JSON.stringify([submitter?.name, submitter?.value, values]);
}

function isRepeat(element, submitter) {
  return posting.has(element) && posting.get(element).contents === contentsOf(element, submitter);
}

function ignoreIf(name, isUnwanted) {
  const listener = (event) => {
    if (!isUnwanted(event)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  on(name, listener, { capture: true });
}

// A quick server has answered before the second half of a double click, so that half never counts. Nor does a held key.
ignoreIf(
  "click",
  ({ target, detail }) => target.closest("button") && (detail > 1 || isRepeat(target.closest("button"))),
);
ignoreIf("keydown", ({ target, key, repeat }) => repeat && key === "Enter" && target.matches("button, input"));
ignoreIf("submit", ({ target, submitter }) => isRepeat(target, submitter));

// A form that htmx has not taken is posted by the browser itself.
on("submit", ({ target, submitter, defaultPrevented }) => {
  if (!defaultPrevented && target.method === "post") posting.set(target, { contents: contentsOf(target, submitter) });
});

on("htmx:beforeSend", ({ detail: { elt, xhr, requestConfig } }) => {
  if (requestConfig.verb === "get") return;
  posting.set(elt, { xhr, contents: contentsOf(elt, requestConfig.triggeringEvent?.submitter) });
  xhr.addEventListener("loadend", () => {
    if (posting.get(elt)?.xhr === xhr && !xhr.getResponseHeader("HX-Redirect")) posting.delete(elt);
  });
});

// The page is in use again if someone comes back to it, or was asked about leaving it and may have stayed.
addEventListener("pageshow", () => posting.clear());
addEventListener("beforeunload", (event) => setTimeout(() => event.defaultPrevented && posting.clear()));

// ---- Failures

// Why a request was sent. Its outcome never replaces the failure of one that mattered more.
const [POLL, BACKGROUND, ASKED] = [0, 1, 2];

function importanceOf({ elt, triggeringEvent }) {
  if (isPoll(elt)) return POLL;
  return ["click", "submit", "change"].includes(triggeringEvent?.type) ? ASKED : BACKGROUND;
}

// What the page said on arrival about the step before, such as "Saved."
const flashes = document.querySelectorAll("main > .notice.good[role=status]");

const formOf = (element) => element.closest("[data-errors]") ?? element.closest("form");

// A form's failure goes beside it. The toast takes a lone button's, and any that a live update would draw over.
function errorSlot(element) {
  const form = formOf(element);
  if (!form || isPoll(element) || !form.isConnected || form.closest("[data-live]")) return toast;
  const declared = [...form.querySelectorAll(".error[role=alert]")].find((slot) => formOf(slot) === form);
  return (
    declared ?? form.appendChild(Object.assign(document.createElement("p"), { className: "error", role: "alert" }))
  );
}

function setFailure(slot, importance, ...message) {
  if (slot.hasChildNodes() && importance < Number(slot.dataset.importance ?? ASKED)) return;
  slot.dataset.importance = importance;
  slot.replaceChildren(...message);
}

function clearStatus(element) {
  for (const status of formOf(element)?.querySelectorAll("[role=status]:not(.notice)") ?? []) status.replaceChildren();
}

// A 409 or 422 that comes as HTML belongs in the page. Any other failure is a sentence.
function isPartOfThePage(xhr) {
  const isHtml = xhr.getResponseHeader("Content-Type")?.startsWith("text/html");
  return xhr.status < 400 || (isHtml && [409, 422].includes(xhr.status));
}

function messageOf(xhr, importance) {
  const type = xhr.getResponseHeader("Content-Type") ?? "";
  if (type.startsWith("text/plain")) return xhr.responseText;
  if (type.startsWith("application/json")) return JSON.parse(xhr.responseText).error.message;
  return importance === ASKED ? toast.dataset.unanswered : toast.dataset.offline;
}

// A form that is sent by a change has no button, and choosing the same option again is no change.
function retryButton(element) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: toast.dataset.retry });
  button.addEventListener("click", () => htmx.trigger(element, "change"));
  return button;
}

function showFailure(xhr, request) {
  const { elt, triggeringEvent } = request;
  const importance = importanceOf(request);
  const retry = triggeringEvent?.type === "change" && elt.matches("form") ? [" ", retryButton(elt)] : [];
  setFailure(errorSlot(elt), importance, messageOf(xhr, importance), ...retry);
  if (importance !== POLL) clearStatus(elt);
  if (importance === ASKED) for (const flash of flashes) flash.remove();
}

function clearFailure(request) {
  setFailure(errorSlot(request.elt), importanceOf(request));
}

on("htmx:beforeRequest", ({ detail: { xhr, requestConfig } }) => {
  if (importanceOf(requestConfig) === ASKED) {
    toast.replaceChildren();
    clearFailure(requestConfig);
    clearStatus(requestConfig.elt);
  }
  // These listen on the request itself, because a live update may take its form out of the page before it ends.
  xhr.addEventListener("error", () => showFailure(xhr, requestConfig));
  xhr.addEventListener("load", () => isPartOfThePage(xhr) || showFailure(xhr, requestConfig));
});

// This comes before the swap, which may bring a message of its own for the same place.
on("htmx:beforeOnLoad", ({ detail: { xhr, requestConfig } }) => {
  if (isPartOfThePage(xhr)) clearFailure(requestConfig);
});

on("htmx:beforeSwap", ({ detail }) => {
  detail.shouldSwap = isPartOfThePage(detail.xhr) && detail.xhr.status !== 204;
  detail.isError = false;
});

toast.addEventListener("click", () => toast.replaceChildren());

// ---- Live updates

// A poll that was on its way when a post ended may hold the state from before that post, so its answer is dropped.
let currentPoll = null;

on("htmx:beforeRequest", (event) => {
  const { elt, xhr, requestConfig } = event.detail;
  if (isPoll(elt) && document.hidden) event.preventDefault();
  else if (isPoll(elt)) currentPoll = xhr;
  else if (requestConfig.verb !== "get") xhr.addEventListener("loadend", () => (currentPoll = null));
});

let answered = null; // the element whose answer is being put into the page

on("htmx:beforeSwap", ({ detail }) => {
  answered = detail.requestConfig.elt;
  if (isPoll(answered) && detail.xhr !== currentPoll) detail.shouldSwap = false;
  if (detail.shouldSwap) detail.serverResponse = withoutStrays(detail.serverResponse);
});

// An update may name a part that someone added after this page was drawn. It has no place here until a reload.
function withoutStrays(html) {
  if (!html.includes("data-live")) return html;
  const update = Object.assign(document.createElement("template"), { innerHTML: html });
  const parts = [...update.content.querySelectorAll("[data-live][hx-swap-oob]")];
  const strays = parts.filter((part) => !document.getElementById(part.id));
  strays.forEach((part) => part.remove());
  return strays.length ? update.innerHTML : html;
}

// Several buttons may redraw one part, and their answers may arrive in either order. After such a race it is read again.
const shownWhenSent = new WeakMap();
on("htmx:beforeSend", ({ detail: { xhr, target } }) => shownWhenSent.set(xhr, target.firstChild));
on("htmx:beforeSwap", ({ detail: { xhr, target, shouldSwap } }) => {
  if (!shouldSwap || !target.hasAttribute("data-redrawn") || target.firstChild === shownWhenSent.get(xhr)) return;
  setTimeout(() => htmx.ajax("GET", location.href, { source: target, target, select: `#${target.id} > *` }));
});

// The controls that hold something which has not been sent.
const unsent = new WeakSet();
on("input", ({ target }) => unsent.add(target));
on("htmx:beforeOnLoad", ({ detail: { elt, xhr } }) => {
  if (xhr.status >= 400 || posting.get(elt)?.editedSince) return;
  for (const control of elt.closest("form")?.elements ?? []) unsent.delete(control);
});

// `:is` passes over a selector that the browser does not know, such as `:open` in an older one.
const IN_USE =
  ":is(textarea:focus, input:focus:not([type=checkbox], [type=radio]), select:open, :active, .htmx-request)";

function isInUse(part) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(part, true);
  const holdsInput = [...part.querySelectorAll("input, select, textarea")].some((control) => unsent.has(control));
  return isSelected || holdsInput || part.matches(".htmx-request") || Boolean(part.querySelector(IN_USE));
}

// htmx gives the focus back to an element that has an id. This finds the twin of one that has none.
function refocus(part, focused) {
  const traits = (one) =>
    JSON.stringify([one.textContent, ...["href", "hx-post", "title"].map((name) => one.getAttribute(name))]);
  const twins = [...part.querySelectorAll(focused.localName)].filter((one) => traits(one) === traits(focused));
  if (twins.length === 1) twins[0].focus({ preventScroll: true });
}

// A part is replaced if it has changed, unless it is in use. The answer to its own request is always let in.
on("htmx:oobBeforeSwap", ({ detail }) => {
  const { target, fragment } = detail;
  if (!target.hasAttribute("data-live")) return;
  const html = fragment.innerHTML ?? fragment.firstElementChild.innerHTML;
  const hasChanged = target.innerHTML !== html || target.querySelector("option[selected]:not(:checked)");
  detail.shouldSwap = Boolean(hasChanged) && (target.contains(answered) || !isInUse(target));
  const focused = document.activeElement;
  if (detail.shouldSwap && target.contains(focused) && !focused.id) {
    queueMicrotask(() => refocus(document.getElementById(target.id), focused));
  }
});

// ---- Copying, and leaving

on("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const text = button.parentElement.querySelector("pre");
  getSelection().selectAllChildren(text); // over plain HTTP there is no clipboard, but Ctrl+C now works
  await navigator.clipboard?.writeText(text.textContent);
  button.classList.toggle("copied", Boolean(navigator.clipboard));
});

// Ask before leaving a form with unsaved edits. A redirect answers for its own form, unless that was edited meanwhile.
// Deleting what the page is about ends all of its drafts.
on("input", ({ target }) => {
  target.closest("[data-draft]")?.setAttribute("data-draft", "edited");
  if (posting.has(target.form)) posting.get(target.form).editedSince = true;
});
addEventListener("beforeunload", (event) => {
  if (document.querySelector("[data-draft=edited]")) event.preventDefault();
});
on("htmx:beforeOnLoad", ({ detail: { elt, xhr } }) => {
  if (!xhr.getResponseHeader("HX-Redirect")) return;
  for (const form of document.querySelectorAll("[data-draft]")) {
    if (form.contains(elt) || elt.hasAttribute("data-ends-drafts")) form.dataset.draft = "";
  }
  if (posting.get(elt)?.editedSince) elt.dataset.draft = "edited";
});
