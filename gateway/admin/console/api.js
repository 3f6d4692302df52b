// Requests to the admin port, with its token if there is one.

const TOKEN = "warmgate-token";
const PATIENCE_MS = 60_000;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

export function keepToken(token) {
  // A header holds bytes, and the gateway compares them with the token's UTF-8.
  sessionStorage.setItem(TOKEN, String.fromCharCode(...new TextEncoder().encode(token)));
}

export async function ask(path, { method = "GET", patienceMs = PATIENCE_MS } = {}) {
  const headers = hasToken() ? { authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
  let response;
  try {
    response = await fetch(path, { method, headers, signal: AbortSignal.timeout(patienceMs) });
  } catch {
    throw new ApiError(0, "the gateway does not answer");
  }
  const body = await response.json().catch(() => null);
  if (!response.ok || body === null) {
    throw new ApiError(response.status, body?.error?.message ?? `status ${response.status}`);
  }
  return body;
}
