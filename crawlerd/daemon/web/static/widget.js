// <crawlerd-search>: a search box for any site. docs/guides/search-box.md describes its attributes and CSS properties.
//
// The box is one <dialog> with one input. While the dialog is closed, it is drawn in the page as a plain field. A click
// or a letter makes it modal. The input never moves in the DOM, so it keeps its focus and any half-composed character.
// The input is a combobox as in WAI-ARIA's pattern: the focus stays in it while the arrow keys choose a result.
//
// Results are crawled text, so nothing here parses HTML. Because of that, and because the styles are a constructed
// sheet, a strict Content-Security-Policy needs to allow only this script and its requests.
(() => {
  "use strict";

  const TAG = "crawlerd-search";
  if (customElements.get(TAG)) return;

  // A script that is loaded as a module has no `currentScript`.
  const SCRIPT = document.currentScript ?? document.querySelector('script[src*="widget.js"]');
  const PAUSE_MS = 120;
  // An input method's unfinished text is seldom the query. But Android composes every word, so it is still searched.
  const COMPOSING_PAUSE_MS = 500;
  const TIMEOUT_MS = 10_000;
  const RECONNECT_MS = 500;
  const RETRY_WAITS_S = [1, 2, 4, 8];
  const OTHER_PLACES = 2;
  // A snippet is cut to two lines, so its first highlight must come early.
  const MAX_LEAD_CHARS = 40;

  // An attribute such as `data-no-results` replaces the text of that name.
  const TEXTS = {
    label: "Search",
    close: "Close",
    results: "Results",
    empty: "Type a word, a name or a question.",
    searching: "Searching…",
    onePage: "1 page",
    pages: "{} pages",
    more: "Show more",
    noResults: "No results for “{}”.",
    advice: "Try fewer or other words.",
    corrected: "Showing results for “{}”.",
    exact: "Search for “{}” instead",
    missing: "No page has “{}”.",
    busy: "Search is busy. Trying again…",
    offline: "You are offline. Search will go on when you are back.",
    refused: "Search is not set up for this site.",
    failed: "Search is not available right now.",
    retry: "Try again",
    choose: "choose",
    open: "open",
  };

  // SVG paths, on a square of 20.
  const ICONS = {
    search: "M14.5 8.75a5.75 5.75 0 1 1-11.5 0 5.75 5.75 0 0 1 11.5 0M13 13l4.5 4.5",
    document: "M4.5 2.5h7l4 4v11h-11zM11 2.5V7h4.5M7.5 11h5M7.5 14h5",
    section: "M8.5 3.5l-2 13M13.5 3.5l-2 13M4 7.5h13M3 12.5h13",
    enter: "M16 4.5v7H4.5M8 8l-3.5 3.5L8 15",
  };

  // Lengths are in px, because sites change the size of a rem.
  const STYLES = new CSSStyleSheet();
  STYLES.replaceSync(`
    :host { display: inline-block; width: 240px; max-width: 100%; min-width: 40px; vertical-align: middle; }
    :host([hidden]), [hidden] { display: none !important; }
    * { box-sizing: border-box; }
    dialog {
      all: initial; /* The page's inherited styles stop here. Its direction and custom properties pass. */
      --accent: var(--crawlerd-accent, light-dark(#2457d6, #8fb0ff));
      --paper: var(--crawlerd-background, light-dark(#fff, #1a202a));
      --ink: var(--crawlerd-text, light-dark(#1c2330, #e3e8f0));
      --radius: var(--crawlerd-radius, 8px);
      --faint: color-mix(in srgb, var(--ink) 72%, var(--paper));
      --line: color-mix(in srgb, var(--ink) 14%, var(--paper));
      --wash: color-mix(in srgb, var(--accent) 10%, var(--paper));
      display: block; visibility: inherit; color: var(--ink); color-scheme: var(--crawlerd-scheme, light dark);
      font: 14px/1.45 var(--crawlerd-font, system-ui, "Liberation Sans", sans-serif);
      -webkit-tap-highlight-color: transparent;
    }
    svg { flex: none; width: 18px; height: 18px; fill: none; stroke: currentColor; stroke-width: 1.5;
          stroke-linecap: round; stroke-linejoin: round; }
    kbd { padding: 0 5px; border: 1px solid var(--line); border-radius: 4px; font: inherit; font-size: 12px; white-space: nowrap; }
    button { padding: 6px 10px; border: 0; border-radius: var(--radius); background: none; color: var(--accent);
             font: inherit; font-weight: 600; cursor: pointer; }
    button:hover { background: var(--wash); }
    button:focus-visible { outline: 2px solid var(--accent); }
    p { margin: 0; overflow-wrap: anywhere; unicode-bidi: plaintext; }

    .field { display: flex; flex: none; align-items: center; gap: 8px; height: 36px; padding: 0 10px; color: var(--faint); }
    /* Safari on a phone zooms in on an input whose text is under 16px. */
    input { flex: 1; width: 0; height: 100%; padding: 0; border: 0; outline: 0; background: none; color: var(--ink);
            font: inherit; font-size: 16px; text-overflow: ellipsis; }
    input::placeholder { color: var(--faint); opacity: 1; }

    dialog:not([open]) .field { border: 1px solid color-mix(in srgb, var(--ink) 30%, var(--paper));
                                border-radius: var(--radius); background: var(--paper); overflow: hidden; cursor: text; }
    dialog:not([open]) .field:hover { border-color: var(--accent); }
    dialog:not([open]) .field:focus-within { outline: 2px solid var(--accent); box-shadow: 0 0 0 4px var(--paper); }
    dialog:not([open]) :is(.close, .body, .foot), [open] .shortcut { display: none; }

    dialog[open] { position: fixed; inset: 0; display: flex; justify-content: center; align-items: start;
                   padding: min(10vh, 88px) 16px; background: #0b101a99; overflow: auto; overscroll-behavior: contain; }
    dialog::backdrop { background: none; }
    [open] .panel { display: flex; flex-direction: column; width: 680px; max-width: 100%; max-height: min(100%, 760px);
                    border: 1px solid var(--line); border-radius: calc(var(--radius) * 1.5); background: var(--paper);
                    box-shadow: 0 24px 64px #0006; overflow: hidden; }
    [open] .field { gap: 12px; height: 56px; padding-inline: 18px 10px; border-bottom: 1px solid var(--line); color: var(--accent); }
    [open] input { font-size: 18px; }
    .close { color: var(--faint); }
    .body { flex: auto; padding: 0 8px 8px; overflow-y: auto; overscroll-behavior: contain; scroll-padding: 40px 0 8px;
            outline: 0; scrollbar-width: thin; }
    .message { padding: 10px 10px 0; color: var(--faint); font-size: 13px; }
    .message button { margin-inline: -10px; }
    .bare .message { padding: 36px 16px 28px; font-size: 15px; text-align: center; }
    .bare .message :is(p + p, button) { margin-top: 8px; }

    .page { display: flex; align-items: baseline; gap: 12px; padding: 14px 10px 4px; font-size: 13px; }
    .page > * { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
    .title { color: var(--accent); font-weight: 600; }
    .address { flex: 1 1 0; min-width: 15%; color: var(--faint); font-size: 12px; text-align: right; }
    .page:dir(rtl) .address { text-align: left; }
    [role=option] { display: flex; align-items: center; gap: 12px; min-height: 44px; padding: 7px 10px;
                    border-radius: var(--radius); color: inherit; text-decoration: none; cursor: pointer; }
    [role=option] > svg { color: var(--faint); }
    [role=option] > .enter { visibility: hidden; }
    .text { flex: 1; min-width: 0; }
    .heading, .snippet { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2; overflow: hidden;
                          overflow-wrap: anywhere; color: var(--faint); }
    .heading { color: var(--ink); font-weight: 600; }
    .above { overflow: hidden; color: var(--faint); font-size: 12px; text-overflow: ellipsis; white-space: nowrap; }
    .snippet { font-size: 13px; }
    .further .snippet { -webkit-line-clamp: 1; }
    mark { border-radius: 2px; background: color-mix(in srgb, var(--accent) 16%, transparent); color: var(--ink); font-weight: 600; }
    .more { justify-content: center; margin-top: 8px; color: var(--accent); font-weight: 600; }
    /* While no result is chosen, Enter opens the first. */
    [aria-selected=true], .unchosen > :first-child > a:first-of-type { background: var(--wash); }
    :is([aria-selected=true], .unchosen > :first-child > a:first-of-type) > svg { visibility: visible; color: var(--accent); }
    [aria-selected=true] { outline: 2px solid var(--accent); outline-offset: -2px; }
    .foot { display: flex; flex: none; align-items: center; gap: 5px; padding: 9px 18px; border-top: 1px solid var(--line);
            color: var(--faint); font-size: 12px; }
    .foot span { margin-inline-end: 12px; text-transform: lowercase; }

    @media (prefers-reduced-motion: no-preference) {
      dialog[open] { animation: appear .12s; }
      .waiting .field > svg { animation: appear .6s .3s infinite alternate-reverse; }
      @keyframes appear { from { opacity: .2; } }
    }
    @media (max-width: 640px), (max-height: 480px) {
      dialog[open] { padding: 0; }
      [open] .panel { width: 100%; height: 100%; max-height: none; border: 0; border-radius: 0; }
      .close { min-height: 44px; }
      .further .snippet { -webkit-line-clamp: 2; }
    }
    @media (max-width: 640px), (max-height: 480px), (pointer: coarse) {
      .shortcut, .foot, .enter { display: none; }
    }
    @media (forced-colors: active) {
      [aria-selected=true] { outline: 3px solid Highlight; }
      svg { stroke: CanvasText; }
      mark { background: Mark; color: MarkText; }
      button { border: 1px solid; }
    }
  `);

  /** An element with attributes and children. A child that is a string becomes text. */
  function make(name, attributes = {}, ...children) {
    const element = document.createElement(name);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    element.append(...children);
    return element;
  }

  function icon(name) {
    const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
    svg.setAttribute("viewBox", "0 0 20 20");
    svg.setAttribute("aria-hidden", "true");
    svg.classList.add(name);
    path.setAttribute("d", ICONS[name]);
    svg.append(path);
    return svg;
  }

  /** The direction of most of the letters. `dir="auto"` misreads an Arabic sentence that starts with a Latin name. */
  function directionOf(text) {
    const letters = text.match(/\p{L}/gu) ?? [];
    const fromRight = letters.filter((letter) => /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff]/.test(letter));
    return fromRight.length * 2 > letters.length ? "rtl" : "ltr";
  }

  /** A snippet as text and <mark> elements. Highlights count code points, and may overlap. */
  function highlighted({ snippet, highlights = [] }) {
    const characters = [...snippet];
    const between = (start, end) => characters.slice(start, end).join("");
    const spans = highlights.toSorted((one, other) => one[0] - other[0]);
    const nodes = [];
    let done = 0;
    const first = spans[0]?.[0] ?? 0;
    if (first > MAX_LEAD_CHARS) {
      const earliest = first - MAX_LEAD_CHARS;
      const space = characters.slice(earliest, first).indexOf(" ");
      done = earliest + space + 1;
      nodes.push("… ");
    }
    for (const [start, end] of spans) {
      if (end <= done) continue;
      nodes.push(between(done, start), make("mark", {}, between(Math.max(start, done), end)));
      done = end;
    }
    return [...nodes, between(done)];
  }

  const isWebUrl = (url) => /^https?:\/\//i.test(url) && URL.canParse(url);

  /** A page's URL in short: without its scheme, and without its host if that is this site's. */
  function addressOf(url) {
    if (!isWebUrl(url)) return "";
    const { host, pathname } = new URL(url);
    const address = host === location.host ? pathname : host + pathname;
    try {
      return decodeURI(address).replace(/\p{C}/gu, encodeURIComponent);
    } catch {
      return address;
    }
  }

  /** One section of a page, as a link. `isFurther` is true for all but the page's best section. */
  function optionFor(place, title, isFurther) {
    const headings = place.headings?.length ? [...place.headings] : [title];
    // The outermost heading mostly repeats the title, which stands above the option.
    if (headings.length > 1 && title.includes(headings[0])) headings.shift();
    const dir = directionOf(headings.join(""));
    const own = headings.pop();
    const above = headings.flatMap((heading) => [make("bdi", {}, heading), " › "]);
    const text = make(
      "div",
      { class: "text" },
      make("div", { class: "above", dir }, ...above),
      make("div", { class: "heading", dir }, make("bdi", {}, own)),
      make("div", { class: "snippet", dir: directionOf(place.snippet) }, ...highlighted(place)),
    );
    const attributes = { role: "option", href: place.link, tabindex: -1, class: isFurther ? "further" : "best" };
    return make("a", attributes, icon(place.link.includes("#") ? "section" : "document"), text, icon("enter"));
  }

  /** A page and its sections, or nothing if no browser could open them. */
  function groupsFor(hit) {
    const places = [hit, ...(hit.other_places ?? [])].filter((place) => isWebUrl(place.link));
    if (places.length === 0) return [];
    const title = hit.title.slice(0, 300) || addressOf(hit.url);
    const heading = make(
      "div",
      { class: "page", "aria-hidden": true },
      make("span", { class: "title", dir: directionOf(title) }, title),
      make("span", { class: "address", dir: "ltr" }, addressOf(hit.url)),
    );
    const options = places.map((place, index) => optionFor(place, title, index > 0));
    const dir = directionOf(title + hit.snippet);
    return [make("div", { role: "group", "aria-label": title, lang: hit.language ?? "", dir }, heading, ...options)];
  }

  /** Why a search has no answer. `kind` is a key of TEXTS, and `detail` is the server's own sentence. */
  class Failure extends Error {
    constructor(kind, { detail = "", waitS = 0 } = {}) {
      super(kind);
      Object.assign(this, { kind, detail, waitS });
    }
  }

  /** The server's answer to one search. Throws a Failure, or the browser's own error after a time-out or an abort. */
  async function fetchAnswer(url, signal) {
    const limited = AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]);
    const response = await fetch(url, { signal: limited }).catch(() => fetchAgain(url, limited));
    if (response.status === 429 || response.status === 503) {
      throw new Failure("busy", { waitS: Number(response.headers.get("Retry-After")) || 0 });
    }
    const answer = await response.json().catch(() => null);
    if (response.ok && answer) return answer;
    console.error(`${TAG}: ${url} gave no results, with status ${response.status}.`, answer?.error ?? "");
    throw new Failure("failed", { detail: response.status === 400 ? answer?.error : "" });
  }

  /**
   * Repeats a request that failed, or throws the reason. A browser does not give a script that reason. But if a request
   * without CORS gets through, and the search then fails once more, the cause is CORS.
   */
  async function fetchAgain(url, signal) {
    const options = { method: "HEAD", mode: "no-cors", cache: "no-store", signal };
    const isUp = await fetch(new URL("widget.js", url), options).catch(() => false);
    const response = isUp && (await fetch(url, { signal }).catch(() => false));
    if (response) return response;
    signal.throwIfAborted();
    if (isUp && url.origin !== location.origin) {
      console.error(
        `${TAG}: ${url.origin} does not let this site read its answers (CORS). Add "${location.origin}" to ` +
          "web.search_origins in crawlerd's settings. If it is there, check that your proxy reaches crawlerd.",
      );
      throw new Failure("refused");
    }
    console.error(`${TAG}: cannot reach ${url.origin}. If it is up, allow it in this page's connect-src (CSP).`);
    // `onLine` is asked last, because a server on the same machine answers without a network.
    throw new Failure(isUp || navigator.onLine ? "failed" : "offline");
  }

  class SearchBox extends HTMLElement {
    static observedAttributes = ["host", "path", "server"];

    #dialog;
    #input;
    #body;
    #status;
    #action; // The button under the status, such as "Try again".
    #list;
    #chosen = null; // The option that the arrow keys or the pointer chose.
    #opener = null; // What had the focus before the box opened.
    #answered = null; // The query whose results are shown.
    #timer;
    #request; // Aborting it is what keeps a late answer from replacing a newer one.
    #opensFirst = false; // Enter was pressed before the results came.

    connectedCallback() {
      if (!this.shadowRoot) this.#build();
    }

    disconnectedCallback() {
      this.close();
    }

    attributeChangedCallback() {
      this.#answered = null;
      if (this.#dialog?.open) this.#searchSoon(0);
    }

    /** Opens the box with its last query selected, so that typing replaces it. */
    open() {
      if (this.#dialog.open) return;
      this.#show();
      this.#input.select();
      this.#searchSoon(0);
    }

    close() {
      if (!this.#dialog?.open) return;
      this.#stopSearching();
      this.#choose(null);
      this.#dialog.close();
      this.#dialog.setAttribute("role", "search");
      this.#input.setAttribute("aria-expanded", false);
      // The dialog gives the focus back, unless nothing had it.
      if (this.#opener === document.body) this.#input.blur();
    }

    #text(name, value = "") {
      return (this.dataset[name] ?? TEXTS[name]).replace("{}", () => value);
    }

    #build() {
      const label = this.#text("label");
      this.#input = make("input", {
        role: "combobox",
        "aria-label": label,
        "aria-autocomplete": "list",
        "aria-controls": "list",
        "aria-expanded": false,
        placeholder: this.getAttribute("placeholder") ?? label,
        inputmode: "search",
        enterkeyhint: "go",
        autocomplete: "off",
        autocapitalize: "none",
        autocorrect: "off",
        spellcheck: false,
      });
      const shortcut = /Mac|iP/.test(navigator.platform) ? "⌘ K" : "Ctrl K";
      const hint = make("kbd", { class: "shortcut", dir: "ltr", "aria-hidden": true }, shortcut);
      hint.hidden = this.hasAttribute("no-shortcuts");
      const close = make("button", { class: "close" }, this.#text("close"));
      const field = make("div", { class: "field" }, icon("search"), this.#input, hint, close);

      this.#status = make("div", { role: "status" });
      this.#action = make("button", { hidden: "" });
      this.#list = make("div", { id: "list", role: "listbox", "aria-label": this.#text("results"), hidden: "" });
      const message = make("div", { class: "message" }, this.#status, this.#action);
      this.#body = make("div", { class: "body bare", tabindex: -1 }, message, this.#list);

      const foot = make("div", { class: "foot", "aria-hidden": true });
      for (const [name, keys] of Object.entries({ choose: ["↑", "↓"], open: ["Enter"], close: ["Esc"] })) {
        foot.append(...keys.map((key) => make("kbd", {}, key)), make("span", {}, this.#text(name)));
      }
      const panel = make("div", { class: "panel" }, field, this.#body, foot);
      this.#dialog = make("dialog", { role: "search", "aria-label": label }, panel);
      this.attachShadow({ mode: "open" }).append(this.#dialog);
      this.shadowRoot.adoptedStyleSheets = [STYLES];
      this.#listen(field, close);
    }

    #listen(field, close) {
      field.addEventListener("click", (event) => event.target !== close && this.open());
      close.addEventListener("click", (event) => {
        this.close();
        if (event.pointerType === "touch") this.#input.blur(); // A phone's keyboard would stay up.
      });
      this.#input.addEventListener("input", (event) => {
        this.#show();
        this.#searchSoon(event.isComposing ? COMPOSING_PAUSE_MS : PAUSE_MS);
      });
      this.#input.addEventListener("compositionend", () => this.#dialog.open && this.#searchSoon(PAUSE_MS));
      this.#dialog.addEventListener("cancel", () => this.close()); // Such as by Android's back button.
      // A drag that selects text may end outside the panel, and must not close the box.
      let pressed;
      this.#dialog.addEventListener("mousedown", (event) => {
        pressed = event.target;
        if (this.#dialog.open && pressed !== this.#input) event.preventDefault(); // The input keeps the focus.
      });
      this.#dialog.addEventListener("click", (event) => {
        if (event.target === this.#dialog && pressed === this.#dialog) this.close();
      });
      this.#list.addEventListener("click", (event) => this.#onResultClick(event));
      this.#list.addEventListener("pointermove", (event) => {
        const option = event.target.closest("[role=option]");
        if (option && (event.movementX || event.movementY)) this.#choose(option);
      });
      // A phone's keyboard covers half of the results, so scrolling puts it away.
      this.#body.addEventListener("touchmove", () => this.#body.focus(), { passive: true });
      // If the page hides an open box, as at another width, the modal dialog would leave the page dead.
      new ResizeObserver(() => this.checkVisibility() || this.close()).observe(this.#dialog);
    }

    #show() {
      if (this.#dialog.open) return;
      this.#opener = document.activeElement;
      // The element keeps the field's height, so that the page does not move.
      this.style.minHeight = `${this.#dialog.offsetHeight}px`;
      this.#dialog.removeAttribute("role");
      this.#dialog.showModal();
      this.#input.setAttribute("aria-expanded", !this.#list.hidden);
    }

    #stopSearching() {
      clearTimeout(this.#timer);
      this.#request?.abort();
      this.#opensFirst = false;
      this.#dialog.classList.remove("waiting");
    }

    #searchSoon(pauseMs) {
      this.#stopSearching();
      this.#choose(null);
      const q = this.#input.value.trim();
      if (q === this.#answered) return;
      if (!q) return this.#showMessage(this.#text("empty"));
      if (this.#list.hidden) this.#showMessage(this.#text("searching"));
      this.#timer = setTimeout(() => this.#search({ q }), pauseMs);
    }

    #urlFor(asked) {
      const server = this.getAttribute("server")?.replace(/\/?$/, "/") ?? SCRIPT?.src ?? "";
      const url = new URL("search.json", new URL(server, document.baseURI));
      const host = this.getAttribute("host");
      const path = this.getAttribute("path");
      url.search = new URLSearchParams({ ...asked, places: OTHER_PLACES, counts: 0 });
      if (host) url.searchParams.set("host", host);
      if (path) url.searchParams.set("url", path.replace(/^\/?/, "/").replaceAll(" ", "%20"));
      if (host || path) url.searchParams.set("fixed", 1);
      return url;
    }

    /** `asked` has the parameters `q`, and perhaps `exact` and `page`. */
    async #search(asked, tries = 0) {
      clearTimeout(this.#timer);
      this.#request?.abort();
      this.#request = new AbortController();
      const { signal } = this.#request;
      this.#dialog.classList.add("waiting");
      const outcome = await fetchAnswer(this.#urlFor(asked), signal).catch((error) => error);
      if (signal.aborted) return;
      this.#dialog.classList.remove("waiting");
      if (outcome instanceof Error) this.#showFailure(outcome, asked, tries, signal);
      else this.#showAnswer(outcome, asked);
    }

    #showFailure({ kind = "failed", detail, waitS }, asked, tries, signal) {
      this.#opensFirst = false;
      // If a further page of results fails, the earlier pages stay.
      const tell = (...message) => (asked.page ? this.#say(...message) : this.#showMessage(...message));
      if (kind === "busy" && tries < RETRY_WAITS_S.length) {
        // The random part keeps visitors from all coming back at once.
        const waitMs = Math.max(waitS, RETRY_WAITS_S[tries]) * (1000 + Math.random() * 300);
        this.#timer = setTimeout(() => this.#search(asked, tries + 1), waitMs);
        tell(this.#text("busy"));
      } else {
        const retry = () => this.#search(asked);
        // The event comes a moment before the network works.
        addEventListener("online", () => (this.#timer = setTimeout(retry, RECONNECT_MS)), { signal, once: true });
        tell(detail || this.#text(kind === "busy" ? "failed" : kind), { label: this.#text("retry"), run: retry });
      }
      this.#body.scrollTop = 0;
    }

    #showAnswer(answer, asked) {
      const { total, page, pages, corrected, corrections = {}, missing = [], notes = [] } = answer;
      const groups = (answer.hits ?? []).flatMap(groupsFor);
      this.#list.querySelector(".more")?.remove();
      const rows = asked.page ? [...this.#list.children, ...groups] : [...groups];
      if (page < pages) {
        const more = make("div", { role: "option", class: "more" }, this.#text("more"));
        more.addEventListener("click", () => this.#search({ ...asked, page: page + 1 }));
        rows.push(more);
      }
      this.#setResults(rows);
      this.#answered = asked.q;

      const count = this.#text(total === 1 ? "onePage" : "pages", total.toLocaleString());
      const summary = this.#list.hidden ? this.#text("noResults", asked.q) : count;
      const lacking = missing.filter((word) => word !== asked.q).map((word) => this.#text("missing", word));
      const lines = [summary, ...lacking, ...notes];
      if (this.#list.hidden && notes.length === 0) lines.push(this.#text("advice"));
      if (corrected && !this.#list.hidden) lines[0] += ` · ${this.#text("corrected", corrected)}`;
      const exact = { label: this.#text("exact", asked.q), run: () => this.#search({ q: asked.q, exact: 1 }) };
      this.#say(lines, Object.keys(corrections).length > 0 ? exact : null);

      if (asked.page) this.#chooseAndReveal(groups[0]?.querySelector("a"));
      else this.#body.scrollTop = 0;
      if (this.#opensFirst) this.#options[0]?.click();
      this.#opensFirst = false;
    }

    #showMessage(line, action) {
      this.#answered = null;
      this.#setResults([]);
      this.#say(line, action);
    }

    /** Sets the status, which a screen reader reads out, to one line or several. */
    #say(lines, action) {
      const paragraphs = [lines].flat().map((line) => make("p", {}, line));
      this.#status.replaceChildren(...paragraphs);
      if (this.shadowRoot.activeElement === this.#action) this.#input.focus();
      this.#action.hidden = !action;
      this.#action.textContent = action?.label ?? "";
      this.#action.onclick = action?.run;
    }

    #setResults(rows) {
      this.#choose(null);
      this.#list.replaceChildren(...rows);
      this.#list.hidden = rows.length === 0;
      this.#body.classList.toggle("bare", this.#list.hidden);
      this.#input.setAttribute("aria-expanded", !this.#list.hidden);
      for (const [index, option] of this.#options.entries()) {
        option.id = `option-${index}`;
        option.setAttribute("aria-selected", false);
      }
    }

    get #options() {
      return [...this.#list.querySelectorAll("[role=option]")];
    }

    #choose(option) {
      this.#chosen?.setAttribute("aria-selected", false);
      this.#chosen = option;
      option?.setAttribute("aria-selected", true);
      this.#list.classList.toggle("unchosen", !option);
      if (option) this.#input.setAttribute("aria-activedescendant", option.id);
      else this.#input.removeAttribute("aria-activedescendant");
    }

    #chooseAndReveal(option) {
      this.#choose(option);
      if (option === this.#options[0]) this.#body.scrollTop = 0;
      else option?.scrollIntoView({ block: "nearest" });
    }

    /** The arrow keys go round the options. `step` is 1 or -1. */
    #move(step) {
      const options = this.#options;
      const from = this.#chosen ? options.indexOf(this.#chosen) : Math.min(-step, 0);
      this.#input.focus();
      this.#chooseAndReveal(options.at((from + step) % options.length));
    }

    #onResultClick(event) {
      const link = event.target.closest("a");
      if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
      // The browser follows the link after this, and scrolls if it leads to a section of this page.
      this.close();
      if (link.href === location.href.split("#")[0]) {
        event.preventDefault();
        scrollTo({ top: 0 });
      }
    }

    #onEnter(event) {
      const q = this.#input.value.trim();
      const option = this.#chosen ?? (q === this.#answered ? this.#options[0] : null);
      if (option?.href && (event.ctrlKey || event.metaKey)) {
        window.open(option.href, "_blank", "noopener");
      } else if (option) {
        option.click();
      } else if (q && q !== this.#answered) {
        this.#opensFirst = true;
        this.#search({ q });
      }
    }

    /** Tab goes round the box's own controls. A modal dialog alone would let it out to the browser's toolbar. */
    #onTab(step) {
      const stops = [...this.#dialog.querySelectorAll("input, button:not([hidden])")];
      const from = stops.indexOf(this.shadowRoot.activeElement);
      stops.at((from + step) % stops.length).focus();
    }

    /** Returns whether the key was used. */
    #onKey(event) {
      if (!this.#dialog.open) {
        if (event.key === "Escape") this.#input.value = "";
        if (!["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return false;
        this.open();
        return true;
      }
      switch (event.key) {
        case "ArrowDown":
        case "ArrowUp":
          this.#move(event.key === "ArrowDown" ? 1 : -1);
          return true;
        case "Home":
        case "End":
        case "ArrowLeft":
        case "ArrowRight":
          this.#choose(null); // These keys go back to editing the query.
          return false;
        case "Enter":
          if (this.shadowRoot.activeElement?.localName === "button") return false;
          this.#onEnter(event);
          return true;
        case "Tab":
          this.#onTab(event.shiftKey ? -1 : 1);
          return true;
        case "Escape":
          this.close();
          return true;
        default:
          return false;
      }
    }

    // The page's own key handlers see only <crawlerd-search> as the target, not an input, and would take letters as
    // shortcuts. So keys are handled at the window, on their way down, and go no further.
    static #onWindowKey(event) {
      const path = event.composedPath();
      const box = path.find((node) => node instanceof SearchBox);
      const isDown = event.type === "keydown" && !event.isComposing && event.keyCode !== 229; // 229 is Safari's sign.
      const hasCommandKey = event.ctrlKey || event.metaKey;
      const isCommand = event.key?.toLowerCase() === "k" && hasCommandKey && !event.shiftKey && !event.altKey;
      if (box) {
        // A menu or a drawer around a closed box needs these two keys.
        if (box.#dialog.open || !["Tab", "Escape"].includes(event.key)) event.stopImmediatePropagation();
        if (isDown && isCommand) box.#dialog.open ? box.close() : box.open();
        if (isDown && (isCommand || box.#onKey(event))) event.preventDefault();
        return;
      }
      const isSlash = event.key === "/" && !hasCommandKey;
      if (!isDown || !(isCommand || isSlash) || path[0].matches?.(":read-write, select, [role=textbox]")) return;
      const modal = document.querySelector("dialog:modal") ?? document;
      const first = [...modal.querySelectorAll(`${TAG}:not([no-shortcuts])`)].find((each) => each.checkVisibility());
      if (!first) return;
      event.preventDefault();
      event.stopImmediatePropagation();
      first.open();
    }

    static {
      for (const type of ["keydown", "keypress", "keyup"]) addEventListener(type, SearchBox.#onWindowKey, true);
    }
  }

  customElements.define(TAG, SearchBox);
})();
