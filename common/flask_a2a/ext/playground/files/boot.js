// Behind a proxy, only the browser knows the page's path. Ending it with a slash makes every
// relative URL point under the agent, so the other files are loaded from here and not by tags.
if (!location.pathname.endsWith("/")) {
  const url = new URL(location.href);
  url.pathname += "/";
  history.replaceState(null, "", url);
}
const { files, module } = document.body.dataset;
const load = (tag, fields) =>
  document.head.append(Object.assign(document.createElement(tag), fields));

// The script comes after the styles, because it scrolls to what it draws.
function start() {
  document.querySelector(".page").hidden = false;
  if (module) load("script", { type: "module", src: files + module });
}

load("link", { rel: "icon", href: `${files}icon.svg` });
load("link", { rel: "stylesheet", href: `${files}style.css`, onload: start });
