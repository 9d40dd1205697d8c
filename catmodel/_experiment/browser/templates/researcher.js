// The researcher's page keeps itself up to date, and sends what its buttons order.

const REFRESH_MS = 10000;

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {RequestInit} [how] */
async function ask(how) {
  const response = await fetch(location.href, how).catch(() => null);
  const text = response?.ok ? await response.text().catch(() => "") : "";
  byId("trouble").textContent = text ? "" : "The server does not answer, so this is out of date.";
  return text;
}

async function refresh() {
  const page = new DOMParser().parseFromString(await ask(), "text/html");
  const [account, focused] = [page.getElementById("account"), document.activeElement?.id];
  if (!account) return;
  byId("account").replaceWith(account);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** @param {HTMLButtonElement} button */
async function order({ value: action, dataset: { participant, question } }) {
  if (question && !confirm(question)) return;
  const reply = await ask({ method: "POST", body: JSON.stringify({ action, participant }) });
  const { said, link } = reply ? JSON.parse(reply) : { said: "The server did not answer.", link: "" };
  const box = /** @type {HTMLInputElement} */ (byId("link"));
  byId("notice").classList.remove("empty");
  byId("said").textContent = said;
  box.hidden = !link;
  // Only the browser knows the study's address, which a proxy hides from the server.
  box.value = link ? new URL(`./${link}`, location.href).href : "";
  if (link) {
    box.focus();
    box.select();
  }
  await refresh();
}

async function keepUpToDate() {
  const start = performance.now();
  const isCopying = byId("account").contains(getSelection()?.anchorNode ?? null);
  if (!document.hidden && !(isCopying && getSelection()?.type === "Range")) await refresh();
  // Reading a crowd's sessions takes seconds, and most of the server's time is for them.
  setTimeout(keepUpToDate, Math.max(REFRESH_MS, 5 * (performance.now() - start)));
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement && target.value) order(target);
});
byId("dismiss").addEventListener("click", () => {
  byId("notice").classList.add("empty");
  byId("said").textContent = "";
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setTimeout(keepUpToDate, REFRESH_MS);

export {};
