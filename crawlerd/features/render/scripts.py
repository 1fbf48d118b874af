"""The JavaScript that runs in a page beside its own."""

# This runs before the page's scripts. It notes their short timers, and what they listen for.
# A page could falsify all of that, and would only spoil its own rendering.
OBSERVER = """(() => {
  const start = setTimeout, stop = clearTimeout, frame = requestAnimationFrame;
  const listen = EventTarget.prototype.addEventListener, observe = IntersectionObserver.prototype.observe;
  // Observers learn what is in view only after a frame's callbacks, so this waits for the end of the frame.
  const nextFrame = () => new Promise(done => { frame(() => start(done)); start(done, 250); });
  const timers = new Set();
  const scrollers = new Set(), observed = new Set(), shadowRoots = new Set();
  const seenAt = new WeakMap(), opened = new WeakSet();
  let routes = false;
  // These two belong to the window, and so they outlast the deletion of the last page's storage.
  if (window === top && location.href !== "about:blank") {
    window.name = "";
    try { sessionStorage.clear() } catch {}  // A page's own sandbox may forbid storage.
  }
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
  EventTarget.prototype.addEventListener = function (type, ...values) {
    const target = this ?? window;
    routes ||= target === window && (type === "hashchange" || type === "popstate");
    if (type === "scroll" || type === "scrollend") scrollers.add(target);
    return listen.call(target, type, ...values);
  };
  IntersectionObserver.prototype.observe = function (element) {
    observe.call(this, element);
    observed.add(element);
  };
  // The snapshot could not read a closed shadow root.
  const attachShadow = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    const root = attachShadow.call(this, {...options, mode: "open"});
    shadowRoots.add(root);
    return root;
  };
  const all = selector => [document, ...shadowRoots].flatMap(root => [...root.querySelectorAll(selector)]);

  const state = async () => {
    await nextFrame();
    const text = document.body?.innerText ?? "";
    return {
      size: `${text.length} ${document.getElementsByTagName("*").length}`,
      blank: !text.trim(),
      bare: text.trim().length < (/\\b(loading|please wait)\\b/i.test(text) ? 200 : 40),
      busy: timers.size > 0 || document.readyState !== "complete",
      routes: routes || Boolean(window.onhashchange || window.onpopstate),
    };
  };

  // Bring what the page watches into view, and then go to the end of all whose scrolling it listens for.
  const scroll = async () => {
    const listeners = [...scrollers, ...[window, document, ...all("*")].filter(each => each.onscroll)];
    if (!listeners.length && !observed.size) return {acted: false};
    const watched = [...observed].filter(each => each.getClientRects().length);
    // What has been seen and has stayed in its place needs no second look.
    for (const element of watched.filter(each => seenAt.get(each) !== (each.offsetTop ?? 0))) {
      seenAt.set(element, element.offsetTop ?? 0);
      const box = element.getBoundingClientRect();
      const isInWindow = box.top >= 0 && box.top < innerHeight;
      element.scrollIntoView({behavior: "instant", block: isInWindow ? "nearest" : "start"});
      if (element.getBoundingClientRect().top !== box.top) await nextFrame();
    }
    for (const target of new Set([document, ...listeners])) {
      const box = target instanceof Element && target !== document.body ? target : document.scrollingElement;
      const top = box?.scrollTop;
      box?.scrollTo({top: box.scrollHeight, behavior: "instant"});
      // A page that fits this tall window would have had to be scrolled in a reader's.
      if (box?.scrollTop === top) target.dispatchEvent(new Event("scroll", {bubbles: target === document}));
    }
    await nextFrame();
    return {acted: true};
  };

  // Open each collapsed section whose text is not there yet. Menus and the controls of forms are left alone.
  const open = async () => {
    const isEmpty = control => {
      if (control.localName === "summary") return control.parentNode.textContent.trim() === control.textContent.trim();
      return !control.getRootNode().getElementById(control.getAttribute("aria-controls"))?.textContent.trim();
    };
    const controls = all(":is(button, [role=button])[aria-expanded=false], details:not([open]) > summary")
      .filter(each => !each.closest("nav, [role=navigation], form, a[href], [aria-haspopup], [role=combobox]"))
      .filter(each => !opened.has(each) && each.checkVisibility() && isEmpty(each))
      .slice(0, 200);
    for (const control of controls) {
      opened.add(control);
      // One section may have two controls, and the second would close it again.
      if (control.getAttribute("aria-expanded") !== "true") control.click();
      // Most pages mark the section as open in a microtask. A longer wait lets a page draw itself after each click.
      await null;
      if (control.getAttribute("aria-expanded") !== "true") await new Promise(done => start(done));
    }
    return {acted: controls.length > 0};
  };
  Object.defineProperty(window, "__crawlerd", {value: {state, scroll, open}});

  // No service worker runs, since its requests would pass unseen. A page that waits for one is told that it is active.
  if (navigator.serviceWorker) {
    const nothing = async () => null;
    const worker = Object.assign(new EventTarget(), {state: "activated", scriptURL: "", postMessage() {}});
    const registration = Object.assign(new EventTarget(), {
      active: worker, installing: null, waiting: null, scope: `${location.origin}/`,
      update: async () => registration, unregister: nothing, pushManager: {getSubscription: nothing},
    });
    const ready = Promise.resolve(registration);
    const members = {ready, controller: worker, register: () => ready, getRegistration: () => ready};
    for (const [name, value] of Object.entries(members)) {
      Object.defineProperty(navigator.serviceWorker, name, {get: () => value, set() {}});
    }
  }
})()"""

STATE = "window.__crawlerd.state()"
SCROLL = "window.__crawlerd.scroll()"
OPEN = "window.__crawlerd.open()"

# This runs in a world of its own, where the page cannot have replaced the DOM's methods.
SNAPSHOT = """(maxChars => {
  const shadowRoots = [], texts = [];
  const route = hash => hash.split("?")[0].replace(/^#!?\\/?/, "");
  const prepare = root => {
    for (const element of root.querySelectorAll("*")) {
      if (element.shadowRoot) {
        shadowRoots.push(element.shadowRoot);
        prepare(element.shadowRoot);
      }
      if (element.localName === "noscript") {
        element.replaceChildren();
      } else if (element instanceof HTMLAnchorElement && /^#[!/]/.test(element.getAttribute("href"))) {
        // A link to another route must not look like a link within the page.
        if (route(element.hash) !== route(location.hash)) element.setAttribute("href", element.href);
      }
    }
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const {data, parentElement} = walker.currentNode;
      if (data.trim() && !parentElement?.matches("script, style")) texts.push(data.trim().toWellFormed());
    }
  };
  prepare(document);
  const root = document.documentElement;
  const start = root.cloneNode(false).outerHTML.replace(/<\\/[^<]*$/, "");
  const dom = `<!DOCTYPE html>${start}${root.getHTML({shadowRoots})}</html>`;
  return dom.length > maxChars ? {url: location.href} : {url: location.href, dom: dom.toWellFormed(), texts};
})"""
