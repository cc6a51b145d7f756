// Behind a proxy, only the browser knows the page's path. Ending it with a slash makes every
// relative URL point under the agent, so the other files are loaded from here and not by tags.
if (!location.pathname.endsWith("/")) {
  history.replaceState(null, "", `${location.origin}${location.pathname}/${location.search}`);
}
const { stylesheet, module } = document.body.dataset;
const load = (tag, fields) =>
  document.head.append(Object.assign(document.createElement(tag), fields));
const showPage = () => (document.querySelector(".page").hidden = false);
load("link", { rel: "stylesheet", href: stylesheet, onload: showPage });
if (module) load("script", { type: "module", src: module });
