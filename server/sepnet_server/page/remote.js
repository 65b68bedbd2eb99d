// What the server answers to one request at a time. An answer is only ever given out for the very
// request that is asked about, so none can outlive its question, in whatever order they come.

import { Refusal, send } from "./api.js";
import { update } from "./state.js";

const FIRST_RETRY = 500;
const LONGEST_RETRY = 5_000;

// A 409 is of a model that has been replaced, which the next listing will show.
const mayPass = ({ status }) => [0, 409, 429].includes(status) || status >= 500;

const isSame = (one, other) => ["url", "body", "key"].every((part) => one?.[part] === other?.[part]);

// Returns a function from the request that is wanted now, or null, to { value, refusal, isWaiting }.
// It waits `delay` ms for the user to stop, and asks again `every` so many ms.
export function remote({ delay = 0, every = null, read = (response) => response.json() } = {}) {
  let current = { request: null, answer: {}, stop: () => {} };

  function start(request) {
    const aborter = new AbortController();
    const job = { request, answer: { isWaiting: true }, stop: () => (clearTimeout(timer), aborter.abort()) };
    let retry = FIRST_RETRY;
    let timer = setTimeout(attempt, delay);

    async function attempt() {
      if (every && document.hidden && job.answer.value) return (timer = setTimeout(attempt, every));
      const answer = await send(request.url, request.body, aborter.signal)
        .then(read)
        .then((value) => ({ value }), (fault) => ({ refusal: fault instanceof Refusal ? fault : Refusal.cutOff() }));
      if (aborter.signal.aborted) return;
      const isWaiting = Boolean(answer.refusal && mayPass(answer.refusal));
      job.answer = { ...answer, isWaiting };
      if (isWaiting || every) timer = setTimeout(attempt, isWaiting ? retry : every);
      retry = isWaiting ? Math.min(2 * retry, LONGEST_RETRY) : FIRST_RETRY;
      update();
    }
    return job;
  }

  return (request) => {
    if (!isSame(request, current.request)) {
      current.stop();
      current = request ? start(request) : { request: null, answer: {}, stop: () => {} };
    }
    return current.answer;
  };
}
