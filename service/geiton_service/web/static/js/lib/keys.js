// Shortcuts that work in any keyboard layout.

/**
 * Name a key: `s`, `3` or `Enter`. A key that types no Latin letter goes by its place on the
 * keyboard, so `σ` is `s`; one that does keeps its letter, wherever the layout has put it.
 */
export function keyOf(event) {
  if (/^[a-z]$/i.test(event.key)) return event.key.toLowerCase();
  const [, letter, digit] = event.code.match(/^Key([A-Z])$|^Digit(\d)$/) ?? [];
  return letter?.toLowerCase() ?? digit ?? event.key;
}

export const digitOf = (key) => (/^\d$/.test(key) ? Number(key) : null);

export const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;

/** Listen to keys that no field, button or dialog has a use for. `act` says if it used one. */
export function shortcuts(signal, act) {
  const listener = (event) => {
    const key = keyOf(event);
    const isTyping = event.target.closest("input, select, textarea, dialog");
    const isPressing = key === "Enter" && event.target.closest("a, button:not(.word), summary");
    if (event.defaultPrevented || isTyping || isPressing || hasModifier(event)) return;
    // A key held down must not answer requests that nobody has read.
    const isHeld = event.repeat && !key.startsWith("Arrow");
    if (!isHeld && act(key, event)) event.preventDefault();
  };
  document.addEventListener("keydown", listener, { signal });
}
