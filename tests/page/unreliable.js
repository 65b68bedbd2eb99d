// Delays and fails the page's requests, and records what the page shows whenever that changes.

let seed = SEED;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const realFetch = fetch;

// An answer comes even if its request was aborted, so that late ones really arrive out of order.
window.fetch = async (url, options) => {
  const [delay, fate] = [600 * random() ** 3, random()];
  const response = fate < 0.05 ? null : fate < 0.12 ? new Response("", { status: 503 }) : await realFetch(url, { ...options, signal: null });
  await pause(delay);
  if (!response) throw new TypeError("Failed to fetch");
  return response;
};

window.sights = new Set();
new MutationObserver(() => {
  const one = (selector) => document.querySelector(selector);
  if (one("main")?.hidden !== false || !location.hash) return;
  const ring = one("#front-chart .chart")?.data?.find(({ name }) => name === "chosen");
  const sight = {
    hash: decodeURIComponent(location.hash),
    model: one("#model").value,
    policy: one("#policies [aria-pressed=true]")?.value ?? null,
    bound: one("#draft").textContent ? null : one("#bounds input").value,
    ray: one("#ray").textContent,
    sliders: one("#sliders").className ? null : [...document.querySelectorAll("#sliders input")].map((each) => each.valueAsNumber),
    words: one("#words li")?.textContent ?? null,
    status: one("#status .figures")?.textContent ?? null,
    ring: ring?.x.length ? [ring.x[0], ring.y[0]] : null,
    cell: one("#record input").value,
    answer: [...document.querySelectorAll("#prediction dd")].slice(0, 2).map((each) => each.textContent),
    reasons: one("#reasons").textContent,
    curl: one("#curl").textContent,
    download: one("#audit").textContent,
    file: one("#file-summary li")?.textContent ?? null,
  };
  sights.add(JSON.stringify(sight));
}).observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
