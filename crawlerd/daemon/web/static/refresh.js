// Keeps the dashboard current. The server draws it, so no value is ever put into markup here.
const PERIOD_MS = 2000;

// A card in which the reader has selected text stays as it is, until the selection ends.
function isHeld(node) {
  const selection = getSelection();
  return node.matches?.(".card, .lead") && !selection.isCollapsed && selection.containsNode(node, true);
}

// Changes only what differs, so that focus, scrolling and open <details> stay too.
function patch(old, fresh) {
  if (old.isEqualNode(fresh) || isHeld(old)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  patchChildren(old, fresh);
}

// A child with an id is matched by that, since cards come and go. Any other is matched by its place.
function patchChildren(old, fresh) {
  let next = old.firstChild;
  const dropUpTo = (end) => {
    while (next && next !== end) {
      const dropped = next;
      next = next.nextSibling;
      if (!isHeld(dropped)) dropped.remove();
    }
  };
  for (const child of [...fresh.childNodes]) {
    const namesake = child.id && [...old.children].find((each) => each.id === child.id);
    if (namesake) dropUpTo(namesake);
    if (next && next.nodeName === child.nodeName && next.id === child.id) {
      patch(next, child);
      next = next.nextSibling;
    } else {
      old.insertBefore(child, next);
    }
  }
  dropUpTo(null);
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
    const response = await fetch(location.origin + location.pathname, { signal: AbortSignal.timeout(10000) });
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    patch(document.querySelector("main"), fresh.querySelector("main"));
    document.title = fresh.title;
  } catch {
    showLost();
  }
}

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  if (!document.hidden) await refresh();
}
