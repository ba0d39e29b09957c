import { useOutside } from "./events.ts";

// The token is kept where only this origin can read it, and is sent by hand. A cookie would go to every port of the
// host, and along with requests that other sites make.

const KEY = "shadowgate.token";

export function currentToken(): string | null {
  return localStorage.getItem(KEY);
}

export function setToken(token: string | null): void {
  if (token === null) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, token);
  // The browser tells only the other tabs.
  dispatchEvent(new Event("storage"));
}

export function useToken(): string | null {
  return useOutside("storage", currentToken);
}

/** Signs in from a link, and takes the token out of the address bar. */
export function takeTokenFromLink(): void {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (token === undefined) return;
  history.replaceState(null, "", "#/");
  if (currentToken() === null) return setToken(token);
  // Any site can send a browser to such a link. A bad one must not cost a token that was shown only once.
  void fetch("v1/me", { headers: { authorization: `Bearer ${token}` } }).then(
    ({ ok }) => ok && setToken(token),
    () => undefined,
  );
}
