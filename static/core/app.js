// What every page needs beyond htmx: preventing double sends, showing failures, live updates, and copying.
"use strict";

const toast = document.getElementById("toast");
const cookie = (name) => document.cookie.match(`(?:^|; )${name}=([^;]*)`)?.[1];
const isPoll = (element) => element.hasAttribute("data-poll");
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
const hasType = (xhr, type) => Boolean(xhr.getResponseHeader("Content-Type")?.startsWith(type));
const on = (name, listener, options) => document.addEventListener(name, listener, options);

const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `dshweb_zone=${timeZone}; path=${document.body.dataset.root}; max-age=31536000; samesite=lax`;

// The CSRF token is read from the cookie, not the form, so a draft still saves after a new sign-in in another tab.
on("htmx:configRequest", ({ detail }) => {
  detail.parameters.delete("csrfmiddlewaretoken");
  detail.headers["X-CSRFToken"] = cookie("dshweb_csrf");
});

// ---- Sending once

// The post that each form or button has in flight: { xhr, contents, editedSince }.
// If the answer is a redirect, the record stays until the page unloads, so nothing can be sent again meanwhile.
const postsInFlight = new Map();

function contentsOf(element, submitter) {
  const fields = [...new FormData(element.closest("form") ?? undefined)];
  const values = fields.map(([name, value]) => [name, value instanceof File ? [value.name, value.size] : value]);
  return JSON.stringify([submitter?.name, submitter?.value, values]);
}

function isRepeat(element, submitter) {
  return postsInFlight.has(element) && postsInFlight.get(element).contents === contentsOf(element, submitter);
}

function ignoreIf(name, isUnwanted) {
  const listener = (event) => {
    if (!isUnwanted(event)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  on(name, listener, { capture: true });
}

// Ignore the second click of a double click, and a held Enter key. Looking for a post in flight would not catch them,
// because a fast server has already answered the first.
ignoreIf(
  "click",
  ({ target, detail }) => target.closest("button") && (detail > 1 || isRepeat(target.closest("button"))),
);
ignoreIf("keydown", ({ target, key, repeat }) => repeat && key === "Enter" && target.matches("button, input"));
ignoreIf("submit", ({ target, submitter }) => isRepeat(target, submitter));

// Record the forms that the browser posts itself, without htmx.
on("submit", ({ target, submitter, defaultPrevented }) => {
  if (defaultPrevented || target.method !== "post") return;
  postsInFlight.set(target, { contents: contentsOf(target, submitter) });
});

on("htmx:beforeSend", ({ detail: { elt, xhr, requestConfig } }) => {
  if (requestConfig.verb === "get") return;
  postsInFlight.set(elt, { xhr, contents: contentsOf(elt, requestConfig.triggeringEvent?.submitter) });
  xhr.addEventListener("loadend", () => {
    if (postsInFlight.get(elt)?.xhr === xhr && !xhr.getResponseHeader("HX-Redirect")) postsInFlight.delete(elt);
  });
});

// Allow sending again when someone returns with Back, or is asked "Leave this page?" and so may stay.
addEventListener("pageshow", () => postsInFlight.clear());
addEventListener("beforeunload", (event) => setTimeout(() => event.defaultPrevented && postsInFlight.clear()));

// ---- Failures

// How much a request matters, least first. A request never clears or replaces the failure of one that mattered more.
const [POLL, BACKGROUND, USER_ACTION] = [0, 1, 2];

function importanceOf({ elt, triggeringEvent }) {
  if (isPoll(elt)) return POLL;
  return ["click", "submit", "change"].includes(triggeringEvent?.type) ? USER_ACTION : BACKGROUND;
}

// The success messages that the page loaded with, such as "Saved." They are removed when a later action fails.
const successMessages = document.querySelectorAll("main > .notice.good[role=status]");

const formOf = (element) => element.closest("[data-errors]") ?? element.closest("form");

// Where to show a failure: in the element's form if possible. The toast is for polls, for buttons with no form,
// and for forms that a live update may replace or has already removed.
function errorSlot(element) {
  const form = formOf(element);
  if (!form || isPoll(element) || !form.isConnected || form.closest("[data-live]")) return toast;
  const existing = [...form.querySelectorAll(".error[role=alert]")].find((slot) => formOf(slot) === form);
  return existing ?? form.appendChild(create("p", { className: "error", role: "alert" }));
}

function setFailure(slot, importance, ...message) {
  if (slot.hasChildNodes() && importance < Number(slot.dataset.importance ?? USER_ACTION)) return;
  slot.dataset.importance = importance;
  slot.replaceChildren(...message);
}

function clearStatus(element) {
  for (const status of formOf(element)?.querySelectorAll("[role=status]:not(.notice)") ?? []) status.replaceChildren();
}

// Successes, and a 409 or 422 in HTML, are swapped into the page. Any other failure is shown as a message.
function isSwappable(xhr) {
  return xhr.status < 400 || (hasType(xhr, "text/html") && [409, 422].includes(xhr.status));
}

function messageOf(xhr, importance) {
  if (hasType(xhr, "text/plain")) return xhr.responseText;
  if (hasType(xhr, "application/json")) return JSON.parse(xhr.responseText).error.message;
  return importance === USER_ACTION ? toast.dataset.unanswered : toast.dataset.offline;
}

// A form that is sent on `change` needs this to try again: choosing the same option twice fires no second event.
function retryButton(element) {
  const button = create("button", { type: "button", textContent: toast.dataset.retry });
  button.addEventListener("click", () => htmx.trigger(element, "change"));
  return button;
}

// Put each field's error inside its label. Returns false, and shows nothing, unless every error has such a place.
function showFieldErrors(xhr, form) {
  if (!form || !hasType(xhr, "application/json")) return false;
  const errors = Object.entries(JSON.parse(xhr.responseText).error.fields ?? {});
  const controlNamed = (name) => form.querySelector(`label [name="${CSS.escape(name)}"]`);
  if (!errors.length || !errors.every(([name]) => controlNamed(name))) return false;
  for (const [name, message] of errors) {
    const error = create("span", { className: "error field-error", role: "alert" });
    error.textContent = message;
    controlNamed(name).after(error);
    controlNamed(name).ariaInvalid = "true";
  }
  return true;
}

function clearFieldErrors(form) {
  for (const error of form?.querySelectorAll(".field-error") ?? []) {
    error.previousElementSibling.ariaInvalid = null;
    error.remove();
  }
}

function showFailure(xhr, request) {
  const { elt, triggeringEvent } = request;
  const importance = importanceOf(request);
  const retry = triggeringEvent?.type === "change" && elt.matches("form") ? [" ", retryButton(elt)] : [];
  const isBesideFields = importance === USER_ACTION && showFieldErrors(xhr, errorSlot(elt).closest("form"));
  if (!isBesideFields) setFailure(errorSlot(elt), importance, messageOf(xhr, importance), ...retry);
  if (importance !== POLL) clearStatus(elt);
  if (importance === USER_ACTION) for (const notice of successMessages) notice.remove();
}

function clearFailure(request) {
  setFailure(errorSlot(request.elt), importanceOf(request));
}

on("htmx:beforeRequest", ({ detail: { xhr, requestConfig } }) => {
  if (importanceOf(requestConfig) === USER_ACTION) {
    toast.replaceChildren();
    clearFailure(requestConfig);
    clearFieldErrors(formOf(requestConfig.elt));
    clearStatus(requestConfig.elt);
  }
  // Listen on the request, not the element: a live update may remove the element before the request ends.
  xhr.addEventListener("error", () => showFailure(xhr, requestConfig));
  xhr.addEventListener("load", () => isSwappable(xhr) || showFailure(xhr, requestConfig));
});

// Clear the old failure before the swap, because the swap may put a new message in the same place.
on("htmx:beforeOnLoad", ({ detail: { xhr, requestConfig } }) => {
  if (isSwappable(xhr)) clearFailure(requestConfig);
});

on("htmx:beforeSwap", ({ detail }) => {
  detail.shouldSwap = isSwappable(detail.xhr) && detail.xhr.status !== 204;
  detail.isError = false;
});

toast.addEventListener("click", () => toast.replaceChildren());

// ---- Live updates

// When a post ends, the poll in flight may carry the state from before the post, so its answer is dropped.
let currentPoll = null;

on("htmx:beforeRequest", (event) => {
  const { elt, xhr, requestConfig } = event.detail;
  if (isPoll(elt) && document.hidden) event.preventDefault();
  else if (isPoll(elt)) currentPoll = xhr;
  else if (requestConfig.verb !== "get") xhr.addEventListener("loadend", () => (currentPoll = null));
});

let swapSource = null; // the element whose answer is being put into the page

on("htmx:beforeSwap", ({ detail }) => {
  swapSource = detail.requestConfig.elt;
  if (isPoll(swapSource) && detail.xhr !== currentPoll) detail.shouldSwap = false;
  if (detail.shouldSwap) detail.serverResponse = withoutUnknownParts(detail.serverResponse);
});

// Drop the live parts that this page does not have, such as a pool that someone added after it was loaded.
function withoutUnknownParts(html) {
  if (!html.includes("data-live")) return html;
  const update = create("template", { innerHTML: html });
  const parts = [...update.content.querySelectorAll("[data-live][hx-swap-oob]")];
  const unknownParts = parts.filter((part) => !document.getElementById(part.id));
  unknownParts.forEach((part) => part.remove());
  return unknownParts.length ? update.innerHTML : html;
}

// Several buttons can redraw the same [data-redrawn] part, and their answers can arrive in any order.
// If the part was redrawn while this request was in flight, fetch it once more to be sure of the latest state.
const firstChildWhenSent = new WeakMap();
on("htmx:beforeSend", ({ detail: { xhr, target } }) => firstChildWhenSent.set(xhr, target.firstChild));
on("htmx:beforeSwap", ({ detail: { xhr, target, shouldSwap } }) => {
  if (!shouldSwap || !target.hasAttribute("data-redrawn") || target.firstChild === firstChildWhenSent.get(xhr)) return;
  setTimeout(() => htmx.ajax("GET", location.href, { source: target, target, select: `#${target.id} > *` }));
});

// The controls that were edited and not yet sent. A live update must not replace them.
const unsentControls = new WeakSet();
on("input", ({ target }) => unsentControls.add(target));
on("htmx:beforeOnLoad", ({ detail: { elt, xhr } }) => {
  if (xhr.status >= 400 || postsInFlight.get(elt)?.editedSince) return;
  for (const control of elt.closest("form")?.elements ?? []) unsentControls.delete(control);
});

// `:is` ignores a selector that the browser does not know, so an older one without `:open` still matches the rest.
const IN_USE =
  ":is(textarea:focus, input:focus:not([type=checkbox], [type=radio]), select:open, :active, .htmx-request)";

function isInUse(part) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(part, true);
  const hasUnsentInput = [...part.querySelectorAll("input, select, textarea")].some((control) =>
    unsentControls.has(control),
  );
  return isSelected || hasUnsentInput || part.matches(".htmx-request") || Boolean(part.querySelector(IN_USE));
}

// After a swap, htmx restores the focus only to an element with an id. For any other, find its copy in the new part.
function refocus(part, focused) {
  const signature = (element) =>
    JSON.stringify([element.textContent, ...["href", "hx-post", "title"].map((name) => element.getAttribute(name))]);
  const copies = [...part.querySelectorAll(focused.localName)].filter(
    (element) => signature(element) === signature(focused),
  );
  if (copies.length === 1) copies[0].focus({ preventScroll: true });
}

// Replace a live part only if it has changed and nobody is using it. A part that sent the request itself is replaced
// even while in use.
on("htmx:oobBeforeSwap", ({ detail }) => {
  const { target, fragment } = detail;
  if (!target.hasAttribute("data-live")) return;
  const html = fragment.innerHTML ?? fragment.firstElementChild.innerHTML;
  const hasChanged = target.innerHTML !== html || target.querySelector("option[selected]:not(:checked)");
  detail.shouldSwap = Boolean(hasChanged) && (target.contains(swapSource) || !isInUse(target));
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
  getSelection().selectAllChildren(text); // Plain HTTP has no clipboard API, but selected text can be copied by hand.
  await navigator.clipboard?.writeText(text.textContent);
  button.classList.toggle("copied", Boolean(navigator.clipboard));
});

// Ask before leaving a page with unsaved edits. When a form is answered with a redirect it counts as saved, unless it
// was edited after it was sent.
// A [data-ends-drafts] button deletes what the page is about, so its redirect discards every draft.
on("input", ({ target }) => {
  target.closest("[data-draft]")?.setAttribute("data-draft", "edited");
  if (postsInFlight.has(target.form)) postsInFlight.get(target.form).editedSince = true;
});
addEventListener("beforeunload", (event) => {
  if (document.querySelector("[data-draft=edited]")) event.preventDefault();
});
on("htmx:beforeOnLoad", ({ detail: { elt, xhr } }) => {
  if (!xhr.getResponseHeader("HX-Redirect")) return;
  for (const form of document.querySelectorAll("[data-draft]")) {
    if (form.contains(elt) || elt.hasAttribute("data-ends-drafts")) form.dataset.draft = "";
  }
  if (postsInFlight.get(elt)?.editedSince) elt.dataset.draft = "edited";
});
