// Behind a proxy, only the browser knows the page's path. Ending it with a slash makes every
// relative URL point under the agent, so the other files are loaded from here and not by tags.
if (!location.pathname.endsWith("/")) {
  history.replaceState(null, "", `${location.origin}${location.pathname}/${location.search}`);
}
const { stylesheet, module } = document.body.dataset;
const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href: stylesheet });
link.onload = async () => {
  if (module) await import(new URL(module, location.href));
  document.querySelector(".page").hidden = false;
};
document.head.append(link);
