// Keeps the dashboard current. The server draws it, so no value is ever put into markup here.
const PERIOD_MS = 2000;
const FOCUSABLE = "a[href], summary";

// A link is known by where it leads, and by the nearest element with an id. Its position plays no part.
function identityOf(control) {
  return `${control.closest("[id]").id} ${control.getAttribute("href")}`;
}

function controlsIn(root, identity) {
  return [...root.querySelectorAll(FOCUSABLE)].filter((control) => identityOf(control) === identity);
}

// Whether the reader would still see this control of the fresh page. Details stay as the reader has left them.
function wouldShow(control) {
  const details = control.closest("details");
  if (!details || control.matches("summary")) return true;
  return Boolean(document.getElementById(details.closest("[id]").id)?.querySelector("details[open]"));
}

// A card stays as it is while text in it is selected, or while the keyboard is on a link that it is about to lose.
function heldParts(fresh) {
  const selection = getSelection();
  const parts = [...document.querySelectorAll("main :is(.card, .lead, h1)")];
  const held = parts.filter((part) => !selection.isCollapsed && selection.containsNode(part, true));
  const focused = document.querySelector(`main :is(${FOCUSABLE}):focus-visible`);
  if (focused && !controlsIn(fresh, identityOf(focused)).some(wouldShow)) held.push(focused.closest(".card, main > *"));
  return held;
}

// Changes only what differs, so that scrolling and open <details> stay.
function patch(old, fresh, held) {
  if (old.isEqualNode(fresh)) return;
  if (held.includes(old)) {
    old.classList.add("held");
    return;
  }
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  patchChildren(old, fresh, held);
}

// Cards come and go, so <details> and a child with an id are looked for. Any other child is matched by its place.
function patchChildren(old, fresh, held) {
  const rest = [...old.childNodes];
  const drop = (node) => {
    if (held.some((part) => node.contains(part))) node.classList.add("held");
    else node.remove();
  };
  for (const child of [...fresh.childNodes]) {
    const candidates = child.id || child.nodeName === "DETAILS" ? rest : rest.slice(0, 1);
    const index = candidates.findIndex((each) => each.nodeName === child.nodeName && each.id === child.id);
    if (index >= 0) {
      rest.splice(0, index).forEach(drop);
      patch(rest.shift(), child, held);
    } else if (!held.some((part) => part.id && part.id === child.id)) {
      old.insertBefore(child, rest[0] ?? null);
    }
  }
  rest.forEach(drop);
}

// The patch may put another row's link into the focused element. The focus then follows its own link.
function update(main, fresh) {
  const focused = main.querySelector(`:is(${FOCUSABLE}):focus`);
  const identity = focused && identityOf(focused);
  patch(main, fresh, heldParts(fresh));
  if (!focused) return;
  const same = controlsIn(main, identity).filter((control) => control.checkVisibility());
  if (same.includes(focused)) return;
  focused.blur();
  same[0]?.focus({ preventScroll: true });
}

function showLost() {
  document.querySelector("main").classList.add("lost");
  const badge = document.querySelector("#state");
  badge.className = "badge bad";
  badge.textContent = "no answer";
  document.title = "No answer · crawlerd";
}

async function refresh() {
  try {
    // Not location.href: fetch refuses an address that holds a password.
    const address = location.origin + location.pathname + location.search;
    const response = await fetch(address, { signal: AbortSignal.timeout(10000) });
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    update(document.querySelector("main"), fresh.querySelector("main"));
    document.title = fresh.title;
  } catch {
    showLost();
  }
}

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  if (!document.hidden) await refresh();
}
