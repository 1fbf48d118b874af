"""Formulas as TeX. A page may hold one as MathML, as a script of TeX, or as both beside a drawing of it."""

import re
import unicodedata
from collections import Counter

from turbohtml import Document, Element, Text

FORMULA = "tex-formula"  # The tag of an element whose text is TeX between dollar signs.
_SPECIAL = {char: "\\" + char for char in "{}#$%&_"} | {"\\": r"\backslash{}", "−": "-", "\xa0": " "}
_AS_TEX = str.maketrans(_SPECIAL | dict.fromkeys("\u2061\u2062\u2063\u2064", ""))  # Invisible operators.
_LAYOUTS = {
    "mfrac": r"\frac{%s}{%s}",
    "mroot": r"\sqrt[%s]{%s}",
    "msub": "%s_{%s}",
    "msup": "%s^{%s}",
    "msubsup": "%s_{%s}^{%s}",
    "munder": "%s_{%s}",
    "mover": "%s^{%s}",
    "munderover": "%s_{%s}^{%s}",
}
_ACCENTS = {"^": "hat", "ˆ": "hat", "¯": "overline", "‾": "overline", "→": "vec", "~": "tilde", "˙": "dot"}
_SEPARATORS = {"mtable": r" \\ ", "mtr": " & ", "mlabeledtr": " & "}
_UNSEEN = frozenset({"annotation", "annotation-xml", "mphantom"})
_ONE_TERM = re.compile(r".|\d+|\\operatorname\{\w+\}|\(.*\)")
_NO_THICKNESS = re.compile(r"[0.]+[a-z%]*")
_MAX_DEPTH = 100


def spell_out_formulas(tree: Document) -> None:
    """Puts one `FORMULA` element in the place of all the forms that each formula has."""
    for element in list(tree.iter_elements(("math", "script"))):
        if element.tag == "math":
            is_displayed = element.attr("display") == "block"
            _with_drawing(element).replace_with(formula(_tex_of_math(element), is_displayed))
        elif (kind := element.attr("type") or "").startswith("math/tex"):
            # The library that reads such a script puts its preview and its drawing just before it.
            while isinstance(drawing := element.previous_sibling, Element) and _is_drawing(drawing):
                drawing.extract()
            element.replace_with(formula(element.text, "display" in kind))


def formula(tex: str, is_displayed: bool) -> Element:
    tex = " ".join(re.sub(r"(?<!\\)%.*\n", "\n", tex).split())  # A comment of TeX ends with its line.
    dollars = "$$" if is_displayed else "$"
    return Element(FORMULA, children=[Text(dollars + tex + dollars)] if tex else [])


def _is_drawing(element: Element) -> bool:
    return "mathjax" in (element.attr("class") or "").lower()


def _with_drawing(math: Element) -> Element:
    """The wrapper that holds only the MathML and a drawing of it, which is hidden from screen readers."""
    holder = math
    while isinstance(parent := holder.parent, Element) and parent.tag not in (
        "p",
        "li",
        "td",
        "th",
        "dd",
        "body",
    ):
        others = [
            node for node in parent if node != holder and (isinstance(node, Element) or node.text.strip())
        ]
        if not all(isinstance(node, Element) and node.attr("aria-hidden") == "true" for node in others):
            break
        if others:
            # A drawing has no letter or digit that the formula lacks. A caption does.
            is_drawing = _letters("".join([node.text for node in others])) <= _letters(math.text)
            return parent if is_drawing else math
        holder = parent
    return math


def _letters(text: str) -> Counter[str]:
    plain = unicodedata.normalize("NFKC", text)
    return Counter(char for char in plain if char.isalnum() and unicodedata.category(char) != "Lm")


def _tex_of_math(math: Element) -> str:
    source = math.select_one('annotation[encoding*="tex" i]:not([encoding^="text/"])')
    tex = (source.text if source else math.attr("alttext") or "").strip()
    if source is None and not re.search(r"[\\^_]", tex):  # The alternative text may be spoken words.
        return _tex(math, 0)
    styled = re.fullmatch(r"\{\\(?:display|text)style (.*)\}", tex, re.S)
    return styled[1] if styled else tex


def _tex(element: Element, depth: int) -> str:
    tag = element.tag
    if tag in _UNSEEN:
        return ""
    if tag == "mspace":
        return r"\;"
    children = [child for child in element if isinstance(child, Element)]
    if not children or depth > _MAX_DEPTH:
        text = element.text.translate(_AS_TEX)
        if tag in ("mtext", "ms"):
            return rf"\text{{{text}}}"
        text = text.strip()
        return rf"\operatorname{{{text}}}" if tag == "mi" and len(text) > 1 and text.isalpha() else text
    parts = [_tex(child, depth + 1) for child in children]
    if tag == "mover" and parts[-1] in _ACCENTS:
        return rf"\{_ACCENTS[parts[-1]]}{{{parts[0]}}}"
    if tag == "mmultiscripts":
        split = next((at for at, child in enumerate(children) if child.tag == "mprescripts"), len(parts))
        before = _scripts(parts[split + 1 :])
        return f"{'{}' if before else ''}{before}{{{parts[0]}}}{_scripts(parts[1:split])}"
    if tag == "mfrac" and _NO_THICKNESS.fullmatch(element.attr("linethickness") or ""):
        return "{" + r" \atop ".join(parts) + "}"  # It has no bar, as in a binomial.
    if tag in _LAYOUTS and _LAYOUTS[tag].count("%s") == len(parts):
        if tag == "mroot":
            parts.reverse()
        elif tag != "mfrac" and not _ONE_TERM.fullmatch(parts[0]):
            parts[0] = f"{{{parts[0]}}}"
        return _LAYOUTS[tag] % tuple(parts)
    if tag == "mfenced":
        fences = [
            (element.attr(*fence) or "").translate(_AS_TEX) for fence in (("open", "("), ("close", ")"))
        ]
        return ",".join(parts).join(fences)
    row = _SEPARATORS.get(tag, "").join(parts)
    if tag == "msqrt":
        return rf"\sqrt{{{row}}}"
    return rf"\begin{{matrix}} {row} \end{{matrix}}" if tag == "mtable" else row


def _scripts(parts: list[str]) -> str:
    """The parts are a subscript and a superscript in turn, and any may be empty."""
    scripts = [f"{'_^'[at % 2]}{{{part}}}" if part else "" for at, part in enumerate(parts)]
    return "{}".join(["".join(scripts[at : at + 2]) for at in range(0, len(scripts), 2)])
