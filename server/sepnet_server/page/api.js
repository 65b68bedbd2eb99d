// The server's routes. Addresses are relative to <base>, so that any path prefix works.

const KEY = "sepnet.key";
// Fixed now, since the page rewrites its own address.
const ROOT = (document.querySelector("base").href = document.baseURI);

export class Refusal extends Error {
  constructor(status, { error, ...details }) {
    super(error);
    Object.assign(this, { status, ...details });
  }
}

// For `catch`: a refusal is shown where it happened, and anything else goes on to the whole page.
export function shownBy(show) {
  return (fault) => {
    if (!(fault instanceof Refusal) || fault.status === 401) throw fault;
    show(fault);
  };
}

export const rememberKey = (key) => sessionStorage.setItem(KEY, key);

export const forgetKey = () => sessionStorage.removeItem(KEY);

export function authorization() {
  const key = sessionStorage.getItem(KEY);
  return key ? { Authorization: `Bearer ${key}` } : {};
}

export function queryText(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  return new URLSearchParams(pairs).toString().replaceAll("%2C", ",").replaceAll("%3A", ":");
}

export function address(model, route, query = {}) {
  const url = new URL(model ? `models/${encodeURIComponent(model)}/${route}` : route, ROOT);
  url.search = queryText(query);
  return url;
}

export async function send(url, body) {
  const headers = { Accept: "application/json", ...authorization() };
  const response = await fetch(url, { method: body === undefined ? "GET" : "POST", headers, body }).catch(() => {
    throw new Refusal(0, { error: "The server cannot be reached." });
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  throw new Refusal(response.status, answer);
}

export const ask = async (url, body) => (await send(url, body)).json();

// `body` is a record, or the name of an image's file.
export function curlCommand(url, body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = sessionStorage.getItem(KEY) ? ' -H "Authorization: Bearer ${SEPNET_KEY:?set it to your API key}"' : "";
  const data = typeof body === "string" ? `--data-binary ${quoted(`@${body}`)}` : `-d ${quoted(JSON.stringify(body))}`;
  return `curl ${quoted(url.href)}${key} ${data}`;
}
