// Offers completions under the search box, as WAI-ARIA's combobox with a list. Without this script the box is a
// plain input. Completions are crawled words, so they are only ever set as text.
const PAUSE_MS = 100;

const box = document.querySelector("#query");
const list = document.querySelector("#completions");
const announcement = document.querySelector("#announcement");
let typed = box.value; // What the visitor typed, while the box shows a chosen completion.
let chosen = -1; // The index of the chosen completion, or -1 for what was typed.
let timer;
let request;

function stopAsking() {
  clearTimeout(timer);
  request?.abort();
}

async function ask() {
  request = new AbortController();
  // Not location.href: fetch refuses an address that holds a password.
  const address = new URL("complete.json", location.origin + location.pathname);
  address.search = new URLSearchParams({ q: typed });
  try {
    const response = await fetch(address, { signal: request.signal });
    show(response.ok ? (await response.json()).completions : []);
  } catch (error) {
    if (error.name !== "AbortError") show([]);
  }
}

function show(completions) {
  list.replaceChildren(...completions.map(optionFor));
  list.hidden = completions.length === 0;
  box.setAttribute("aria-expanded", String(!list.hidden));
  mark(-1);
  const noun = completions.length === 1 ? "completion" : "completions";
  announcement.textContent = list.hidden ? "" : `${completions.length} ${noun}. Use the arrow keys to choose.`;
}

function optionFor(text, index) {
  const option = document.createElement("li");
  option.id = `completion-${index}`;
  option.dir = "auto";
  option.textContent = text;
  option.setAttribute("role", "option");
  option.addEventListener("click", () => {
    choose(index);
    box.form.requestSubmit();
  });
  return option;
}

function mark(index) {
  chosen = index;
  for (const [each, option] of [...list.children].entries()) {
    option.setAttribute("aria-selected", String(each === index));
  }
  if (index === -1) box.removeAttribute("aria-activedescendant");
  else box.setAttribute("aria-activedescendant", list.children[index].id);
}

function choose(index) {
  stopAsking();
  mark(index);
  box.value = index === -1 ? typed : list.children[index].textContent;
}

// The arrow keys go round the completions and what was typed.
function move(step) {
  const places = list.children.length + 1;
  choose(((chosen + 1 + step + places) % places) - 1);
}

function close() {
  stopAsking();
  show([]);
}

function askSoon() {
  stopAsking();
  mark(-1);
  typed = box.value;
  if (typed.trim()) timer = setTimeout(ask, PAUSE_MS);
  else show([]);
}

function onKey(event) {
  if (event.isComposing) return; // An input method uses the same keys to choose its characters.
  if (list.hidden) {
    if (event.key === "ArrowDown") askSoon();
    return;
  }
  switch (event.key) {
    case "ArrowDown":
      move(1);
      break;
    case "ArrowUp":
      move(-1);
      break;
    case "Escape":
      choose(-1);
      close();
      break;
    default:
      return;
  }
  event.preventDefault();
}

box.autocomplete = "off";
box.setAttribute("role", "combobox");
box.setAttribute("aria-autocomplete", "list");
box.setAttribute("aria-controls", list.id);
box.setAttribute("aria-expanded", "false");
box.addEventListener("input", askSoon);
box.addEventListener("keydown", onKey);
box.addEventListener("blur", close);
box.form.addEventListener("submit", close);
// A press on the list must leave the focus in the box, or the list would close before the click.
list.addEventListener("mousedown", (event) => event.preventDefault());
