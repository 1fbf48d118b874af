"""Reading a page's login form, and its links for signing in and out."""

import re

from msgspec import msgpack
from turbohtml import Document, Element

from crawlerd.features.login.signs import Form, LoginQuery, LoginSigns
from crawlerd.features.login.urls import leads_to_form, signs_in, signs_out
from crawlerd.model.records import Content
from crawlerd.plugins.parsers.html.tree import body_of, parse_tree
from crawlerd.plugins.urls.normalise import resolve
from crawlerd.plugins.urls.parts import origin_of

_MAX_FORMS = 100
_SHOWN_FORMS = 10
_SHOWN_FIELDS = 20
_CONTROLS = "input[name], select[name], textarea[name], button[name]"
# A longer wait is that of a page which leaves when its session has timed out.
_REFRESH = re.compile(r"""\s*\d(?:\.\d*)?\s*[;,]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.I)
# A first form may hide a password input, for a browser's autofill. One that is shown must never be sent empty.
_SHOWN_PASSWORD = (
    "form input[type=password i]:not([hidden], [aria-hidden=true], [tabindex='-1'], [style*=none])"
)


def inspect(content: Content, query: bytes) -> bytes:
    """The function of an `Inspection`."""
    return msgpack.encode(_signs_of(content, msgpack.decode(query, type=LoginQuery)))


def _signs_of(content: Content, query: LoginQuery) -> LoginSigns:
    tree = parse_tree(content)
    declared = tree.select_one("base[href]")
    base = _resolved(declared.attr("href") if declared else "", content.url) or content.url
    signs = LoginSigns()
    forms = tree.select("form")[:_MAX_FORMS]
    _gather_controls(tree, forms)
    encoding = tree.encoding or "utf-8"
    if matching := [form for form in forms if _matches(form, query)]:
        # A form for a new account may have the same names, but it asks for more.
        signs.form = _read_form(min(matching, key=_rank), content.url, base, encoding)
    elif not tree.select_one(_SHOWN_PASSWORD):
        partial = [form for form in forms if set(query.fields) & set(_names(form))]
        if partial:
            signs.first_step = _read_form(min(partial, key=_rank), content.url, base, encoding)
    signs.field_names = [
        [name[:60] for name in _names(form)[:_SHOWN_FIELDS]] for form in forms[:_SHOWN_FORMS]
    ]
    targets = _targets(tree, base)
    if query.url:  # Without a form of its own, a site may send its users to another's.
        targets = {url for url in targets if url.startswith(origin_of(query.url) + "/")}
    signs.offers_sign_out = any(map(signs_out, targets))
    signs.links_to_form = not signs.offers_sign_out and any(leads_to_form(url, query.url) for url in targets)
    for meta in tree.select("meta[http-equiv=refresh i]"):
        if found := _REFRESH.match(meta.attr("content") or ""):
            signs.refresh = _resolved(found[1], base)
    if wanted := " ".join(query.signed_out_text.split()).casefold():
        for unseen in tree.select("script, style"):
            unseen.decompose()
        signs.has_signed_out_text = wanted in " ".join(body_of(tree).text.split()).casefold()
    return signs


def _gather_controls(tree: Document, forms: list[Element]) -> None:
    """Move into each form the controls that belong to it and stand outside (HTML, section 4.10.17.3)."""
    by_id = {form.attr("id"): form for form in reversed(forms)}
    for control in tree.select("input[form], select[form], textarea[form], button[form]"):
        owner = by_id.get(control.attr("form"))
        if owner is not None and control.closest("form") != owner:
            owner.append(control.extract())
    for form in forms:
        # A form that starts between a table's rows is parsed as empty, although its controls follow it.
        parent = form.parent
        is_between_rows = isinstance(parent, Element) and parent.tag in ("table", "tbody", "tr")
        if is_between_rows and (table := form.closest("table")) is not None:
            is_after = False
            for element in table.select("form, input, select, textarea, button"):
                if element.tag == "form":
                    is_after = element == form
                elif is_after and element.closest("form") is None:
                    form.append(element.extract())


def _targets(tree: Document, base: str) -> set[str]:
    """Where the page's links and forms lead."""
    references = {element.attr("href") or element.attr("action") or "" for element in tree.select("a, form")}
    return {_resolved(reference, base) for reference in references if reference and reference[0] != "#"}


def _resolved(reference: str | None, base: str) -> str:
    try:
        return resolve(reference or "", base)
    except ValueError:
        return ""


def _names(form: Element) -> list[str]:
    return list(dict.fromkeys(control.attr("name") or "" for control in form.select(_CONTROLS)))


def _passwords(form: Element) -> int:
    return len(form.select("input[type=password i]"))


def _matches(form: Element, query: LoginQuery) -> bool:
    if query.fields:
        return set(query.fields) <= set(_names(form))
    return _passwords(form) == 1


def _rank(form: Element) -> tuple[bool, bool, int]:
    asked = form.select("input:not([type=hidden i], [type=checkbox i], [type=submit i])")
    return _passwords(form) != 1, not signs_in(_resolved(form.attr("action"), "http://form/")), len(asked)


def _is_submit(control: Element) -> bool:
    kind = (control.attr("type") or "").lower()
    return kind in ("submit", "image") if control.tag == "input" else kind not in ("button", "reset")


def _read_form(form: Element, url: str, base: str, encoding: str) -> Form:
    """The Enter key presses a form's first submit button (HTML, section 4.10.22.2)."""
    buttons = [
        each for each in form.select("input:not([disabled]), button:not([disabled])") if _is_submit(each)
    ]

    def attribute(name: str) -> str:
        return ((buttons[0].attr(f"form{name}") if buttons else None) or form.attr(name) or "").strip()

    pressed = []
    if buttons and (name := buttons[0].attr("name")):
        is_image = (buttons[0].attr("type") or "").lower() == "image"
        pressed = (
            [(f"{name}.x", "0"), (f"{name}.y", "0")] if is_image else [(name, buttons[0].attr("value") or "")]
        )
    wants_utf8 = "utf" in (form.attr("accept-charset") or encoding).lower()
    return Form(
        action=_resolved(attribute("action"), base) if attribute("action") else url,
        method=attribute("method").upper() or "GET",
        is_multipart=attribute("enctype").lower() == "multipart/form-data",
        encoding="utf-8" if wants_utf8 else encoding,
        names=_names(form),
        entries=list(form.form_data()),
        button=pressed,
        buttons=[name for button in buttons if (name := button.attr("name"))],
    )
