// Keeps the dashboard current. The server draws it, so no value is ever put into markup here.
const PERIOD_MS = 2000;

async function refresh() {
  try {
    // Not location.href: fetch refuses an address that holds a password.
    const response = await fetch(location.origin + location.pathname, { signal: AbortSignal.timeout(10000) });
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    document.querySelector("main").replaceWith(fresh.querySelector("main"));
  } catch {
    document.querySelector("main").classList.add("lost");
  }
}

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  if (!document.hidden) await refresh();
}
