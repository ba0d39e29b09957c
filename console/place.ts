import { useOutside } from "./events.ts";

export type Query = Readonly<Record<string, string | undefined>>;

/** Where in the console someone is. It is all in the address, so any view can be sent to a colleague. */
interface Place {
  readonly page: string;
  readonly query: Query;
}

export function usePlace(): Place {
  const [, page = "", query] = /^#\/(\w*)\??(.*)$/.exec(useOutside("hashchange", () => location.hash)) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function queryString(query: Query): string {
  const text = String(
    new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value ? [[key, value]] : []))),
  );
  return text && `?${text}`;
}

export function linkTo(page: string, query: Query): string {
  return `#/${page}${queryString(query)}`;
}

export function goTo(page: string, query: Query): void {
  location.hash = linkTo(page, query);
}
