// The server's routes. Addresses are relative to <base>, so that any path prefix works.

const KEY = "sepnet.key";
// Fixed now, since the page rewrites its own address.
const ROOT = (document.querySelector("base").href = document.baseURI);

export class Refusal extends Error {
  constructor(status, { error, ...details }) {
    super(error);
    Object.assign(this, { status, ...details });
  }

  static cutOff = () => new Refusal(0, { error: "The server cannot be reached." });
}

export const rememberKey = (key) => sessionStorage.setItem(KEY, key);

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
  return url.href;
}

// `body` may be the promise of one.
export async function send(url, body, signal) {
  const headers = { Accept: "application/json", ...authorization() };
  const content = await Promise.resolve(body).catch(() => {
    throw new Refusal(400, { error: "That cannot be read as a file." });
  });
  const response = await fetch(url, { method: body === undefined ? "GET" : "POST", headers, body: content, signal });
  if (response.ok) return response;
  const answer = await response.json().catch(() => null); // a proxy's error is no JSON
  throw new Refusal(response.status, { error: `The server answered ${response.status}.`, ...answer });
}

// `body` is a record, or the name of an image's file.
export function curlCommand(url, body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = sessionStorage.getItem(KEY) ? ' -H "Authorization: Bearer ${SEPNET_KEY:?set it to your API key}"' : "";
  const data = typeof body === "string" ? `--data-binary ${quoted(`@${body}`)}` : `-d ${quoted(JSON.stringify(body))}`;
  return `curl ${quoted(url)}${key} ${data}`;
}
