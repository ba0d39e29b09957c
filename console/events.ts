import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

/** Listens on the window for as long as the component is shown. */
export function useEvent<E extends Event>(type: string, listener: (event: E) => void): void {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    const call = (event: Event): void => latest.current(event as E);
    addEventListener(type, call);
    return () => removeEventListener(type, call);
  }, [type]);
}

/** A value that lives outside Preact, read again whenever an event says that it may have changed. */
export function useOutside<T>(type: string, read: () => T): T {
  const [, setChanges] = useState(0);
  useEvent(type, () => setChanges((changes) => changes + 1));
  return read();
}

/** Single-key shortcuts. A held key does not repeat, and none fires while someone is typing or a dialog is open. */
export function useKeys(keys: Readonly<Record<string, () => void>>): void {
  useEvent<KeyboardEvent>("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.matches("input, select, textarea");
    const isModified = event.ctrlKey || event.metaKey || event.altKey;
    // By Shift and not by case, so that Caps Lock changes nothing.
    const act = keys[`${event.shiftKey ? "Shift+" : ""}${event.key.toLowerCase()}`];
    if (!act || isTyping || isModified || event.repeat || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    act();
  });
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Shadowgate`;
  }, [title]);
}
