"use strict";

const $ = (selector) => document.querySelector(selector);

/** Post to the console, and return its JSON or throw its reason. */
async function post(url, body) {
  const response = await fetch(url, { method: "POST", body });
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

/** Replace what an element holds with a few words. */
function say(element, words, tone) {
  const notice = document.createElement("p");
  notice.className = `notice ${tone}`;
  notice.textContent = words;
  element.replaceChildren(notice);
}

/** A link's secret is in its fragment. It takes a click, so that no scanner spends it. */
function offerLink() {
  if (!location.hash) return;
  $("#link").elements.secret.value = location.hash.slice(1);
  $("#link").hidden = false;
  $("#no-link").hidden = true;
  $("#link button").focus();
  history.replaceState(null, "", location.pathname);
}

function setUpTry(drop) {
  let latest = 0;
  async function judge(url, file) {
    const turn = ++latest;
    try {
      if (file?.size > drop.dataset.limit) {
        throw new Error(`That file is over ${drop.dataset.limit / 2 ** 20} MiB.`);
      }
      say($("#finding"), "Reading the image…", "busy");
      const { finding } = await post(url, file);
      if (turn === latest) $("#finding").innerHTML = finding;
    } catch (error) {
      if (turn === latest) say($("#finding"), error.message, "failed");
    }
  }
  const take = ([file]) => {
    if (file) judge(drop.action, file);
    else say($("#finding"), "That is not a file. Save or copy the image itself.", "failed");
  };
  drop.addEventListener("change", ({ target }) => {
    take(target.files);
    drop.reset();
  });
  drop.addEventListener("click", ({ target }) => target.dataset.sample && judge(target.dataset.sample));
  addEventListener("paste", (event) => take(event.clipboardData.files));
  for (const kind of ["dragover", "dragleave", "drop"]) {
    addEventListener(kind, (event) => {
      event.preventDefault();
      drop.classList.toggle("over", kind === "dragover");
      if (kind === "drop") take(event.dataTransfer.files);
    });
  }
}

/** One trial is under way at a time, and of each control's moves only the latest waits. */
function setUpTune(tuner) {
  const editor = $("#policy");
  const waiting = new Set();
  let running = null;
  async function tryDraft(control) {
    const { slider } = control.dataset;
    const policy = editor.value;
    const moved = slider ? { slider, threshold: control.value } : {};
    try {
      const parts = await post(tuner.dataset.trial, new URLSearchParams({ policy, ...moved }));
      if (!slider) $("#sliders").innerHTML = parts.sliders;
      else if (editor.value === policy) editor.value = parts.policy;
      $("#trial").innerHTML = parts.trial;
      return true;
    } catch (error) {
      say($("#trial"), error.message, "failed");
      return false;
    }
  }
  async function work() {
    for (const control of waiting) {
      waiting.delete(control);
      await tryDraft(control);
    }
    running = null;
  }
  tuner.addEventListener("input", ({ target }) => {
    const output = target.closest(".slider")?.querySelector("output");
    if (output) output.value = `${Math.round(target.value * 100)}%`;
    waiting.add(target);
    running ??= work();
  });
  // A slider's last move must reach the text, and a lapsed session must not lose the draft.
  tuner.addEventListener("submit", async (event) => {
    event.preventDefault();
    await running;
    if (await tryDraft(editor)) tuner.submit();
  });
}

addEventListener("keydown", (event) => {
  const typing = event.target.closest("input, select, textarea");
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  $(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`)?.click();
});
addEventListener("change", ({ target }) => target.closest("[data-instant]")?.submit());
addEventListener("click", ({ target }) => {
  const button = target.closest("[data-unveil]");
  if (button) button.ariaPressed = !button.parentElement.classList.toggle("veiled");
});

if ($("#link")) {
  offerLink();
  addEventListener("hashchange", offerLink);
}
if ($("#drop")) setUpTry($("#drop"));
if ($("#tuner")) setUpTune($("#tuner"));
if ($(".list [aria-current]")) $(".list").scrollTop = $(".list [aria-current]").offsetTop - 180;
