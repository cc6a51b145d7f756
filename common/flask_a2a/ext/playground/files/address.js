// The page's URL says what is open, so a reload, Back and Forward all lead to the right place.
// It does so after the #, which reaches no server's log: a stranger's ids are all that guards them.

export const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** To leave a conversation makes a new entry in the history. Any other change rewrites this one. */
export function writeAddress(fields) {
  const url = new URL(location.href);
  url.hash = new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
  if (url.href === location.href) return;
  const { conversation } = readAddress();
  if (conversation && conversation !== fields.conversation) history.pushState(null, "", url);
  else history.replaceState(null, "", url);
}
