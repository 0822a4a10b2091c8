// The JSON API client. The token is sent in a header, never in a cookie, which prevents CSRF.

const TOKEN_KEY = "hubbub-token";

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const getToken = () => localStorage.getItem(TOKEN_KEY);
export const setToken = (token) => localStorage.setItem(TOKEN_KEY, token);
export const clearToken = () => localStorage.removeItem(TOKEN_KEY);

/** Return `?name=value&…` for the non-null `parameters`, or "" if there are none. */
export function buildQueryString(parameters) {
  const entries = Object.entries(parameters).filter(([, value]) => value != null);
  return entries.length ? `?${new URLSearchParams(entries)}` : "";
}

export function getJson(path, parameters = {}) {
  return sendRequest(path + buildQueryString(parameters), {});
}

export function postJson(path, body) {
  const headers = { "Content-Type": "application/json" };
  return sendRequest(path, { method: "POST", headers, body: JSON.stringify(body) });
}

/** Return the decoded response of `path`, or throw an `ApiError`. Status 0 is a network error. */
async function sendRequest(path, options) {
  const headers = { ...options.headers };
  if (getToken()) headers.Authorization = `Bearer ${getToken()}`;
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new ApiError(0, "hubbub does not answer, so this page may be out of date.");
  });
  if (!response.ok) throw new ApiError(response.status, await response.text());
  return response.json();
}
