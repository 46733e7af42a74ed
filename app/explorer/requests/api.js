// The HTTP client. Every failure becomes an error with an actionable message.

import { getApiKey, promptForApiKey } from "./api-key.js";
import { ApiError } from "./errors.js";

const MAX_RETRIES = 3;

/** Return the absolute URL of `route`, under the page's root path. */
export const getRouteUrl = (route) => new URL(`v1/${route}`, document.baseURI).href;

/** POST `body` (FormData or JSON) and return the response. Prompts for a key on 401, and retries on 503. */
export async function postRequest(route, body, signal, { accept = "*/*", retries = MAX_RETRIES } = {}) {
  const key = getApiKey();
  const isForm = body instanceof FormData;
  const headers = {
    Accept: accept,
    ...(key && { Authorization: `Bearer ${key}` }),
    ...(!isForm && { "Content-Type": "application/json" }),
  };
  const options = { method: "POST", headers, body: isForm ? body : JSON.stringify(body), signal };
  const response = await fetch(getRouteUrl(route), options).catch(() => {
    throw new Error(
      isForm ? "The file could not be sent. If it has changed, choose it again." : "The server did not answer.",
    );
  });
  if (response.ok) return response;
  if (response.status === 401) {
    if (key === getApiKey()) await promptForApiKey();
    return postRequest(route, body, signal, { accept, retries });
  }
  if (response.status === 503 && retries > 0) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * response.headers.get("Retry-After")));
    return postRequest(route, body, signal, { accept, retries: retries - 1 });
  }
  // A proxy's error page is not a problem document.
  const problem = await response
    .json()
    .catch(() => ({ detail: `The server answered with status ${response.status}.` }));
  throw ApiError.fromProblem({ ...problem, status: response.status }, body);
}
