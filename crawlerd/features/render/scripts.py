"""The JavaScript that runs in a page beside its own."""

# This runs before the page's scripts. It notes their short timers, and whether they watch the address's fragment.
# A page could falsify both, and would only spoil its own rendering.
OBSERVER = """(() => {
  const start = setTimeout, stop = clearTimeout, listen = addEventListener, frame = requestAnimationFrame;
  const timers = new Set();
  let routes = false;
  window.setTimeout = function (action, delay, ...values) {
    const id = start(action, delay, ...values);
    if (!(delay > 2500)) {
      timers.add(id);
      start(() => timers.delete(id), delay);
    }
    return id;
  };
  window.clearTimeout = function (id) {
    timers.delete(id);
    stop(id);
  };
  window.addEventListener = function (type, ...values) {
    routes ||= type === "hashchange" || type === "popstate";
    return listen.call(this ?? window, type, ...values);
  };
  const state = async () => {
    await new Promise(done => { frame(done); start(done, 250); });
    const text = document.body?.innerText ?? "";
    return {
      size: `${text.length} ${document.getElementsByTagName("*").length}`,
      blank: !text.trim(),
      bare: text.trim().length < (/\\b(loading|please wait)\\b/i.test(text) ? 200 : 40),
      busy: timers.size > 0 || document.readyState !== "complete",
      routes: routes || Boolean(window.onhashchange || window.onpopstate),
    };
  };
  Object.defineProperty(window, "__crawlerdState", {value: state});
})()"""

STATE = "window.__crawlerdState()"

# This runs in a world of its own, where the page cannot have replaced the DOM's methods.
SNAPSHOT = """(maxChars => {
  const shadowRoots = [];
  const route = hash => hash.split("?")[0].replace(/^#!?\\/?/, "");
  const prepare = root => {
    for (const element of root.querySelectorAll("*")) {
      if (element.shadowRoot) {
        shadowRoots.push(element.shadowRoot);
        prepare(element.shadowRoot);
      }
      if (element.localName === "noscript") {
        element.remove();
      } else if (element instanceof HTMLAnchorElement && /^#[!/]/.test(element.getAttribute("href"))) {
        // A link to another route must not look like a link within the page.
        if (route(element.hash) !== route(location.hash)) element.setAttribute("href", element.href);
      }
    }
  };
  prepare(document);
  const root = document.documentElement;
  const start = root.cloneNode(false).outerHTML.replace(/<\\/[^<]*$/, "");
  const dom = `<!DOCTYPE html>${start}${root.getHTML({shadowRoots})}</html>`;
  return {url: location.href, dom: dom.length > maxChars ? null : dom.toWellFormed()};
})"""
