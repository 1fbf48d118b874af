"""URLs that do something when they are requested, such as to sign out or to delete.

A URL acts if one of its names is a command. Its names are the segments of its path and the names of its parameters.
A command is a verb alone, or a name that starts with one. In a program's identifier, and in the value of a
parameter such as `action`, the verb may stand anywhere. A phrase or a static file is no command. This is a guess,
so `report` shows what it holds back.
"""

import mimetypes
import re
import unicodedata
from urllib.parse import parse_qsl, unquote

from crawlerd.plugins.urls.parts import path_of
from crawlerd.plugins.urls.tracking import without_likely_session

ACTS = (
    "it looks like a link that acts, such as to sign out or delete, and the request would carry credentials "
    "or a token; to fetch it, give it a [[sites]] entry with follow_actions = true"
)

# The verbs are in lower case and without accents. A space in one may be left out.
_LEAVING = """
    log out, log off, sign out, sign off, abmelden, ausloggen, deconnexion, deconnecter, cerrar sesion, se deconnecter,
    desconectar, salir, sair, esci, disconnetti, uitloggen, afmelden, logga ut, logg ut, log ud, wyloguj, odhlasit, cikis,
    выход, выити, 退出, 注销, 登出, ロクアウト, 로그아웃
"""
_DESTROYING = """
    delete, remove, destroy, erase, purge, unsubscribe, opt out, revoke, deactivate, loschen, loeschen,
    entfernen, abbestellen, deaktivieren, supprimer, effacer, desabonner, desinscrire, desinscription, eliminar,
    borrar, darse de baja, excluir, apagar, deletar, remover, elimina, cancella, rimuovi, verwijder, verwijderen,
    uitschrijven, radera, ta bort, usun, smazat, удалить, отписаться, 删除, 削除, 삭제
"""
# Ordinary titles start with these too, so they count only in a URL with a query, or alone in one with a number.
_CHANGING = """
    del, rm, trash, cancel, approve, reject, accept, decline, confirm, disable, enable, reset, clear, revert, rollback,
    restore, toggle, subscribe, publish, unpublish, lock, unlock, ban, unban, follow, unfollow, like, unlike, vote,
    up vote, down vote, unwatch, mark read, mark as read, add to cart, stornieren, kundigen, kuendigen, bestaetigen,
    bestatigen, genehmigen, ablehnen, annuler, valider, confirmer, cancelar, anular, aprobar, confirmar, annulla,
    annuleren, sil, slet, slett
"""
_MAX_NAME_CHARS = 100
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_A-Za-z]+")
_PHRASE = re.compile(r"(?:\b|_)(?:an?|the|your|how|why)[-_ ]", re.I)
_TITLE = re.compile(r".*[- ]|[A-Z].*_")  # Programs join their words in other ways.
_COMMAND_PARAMETER = re.compile(
    r"\w*a[ck]tion|act|a|do|op|operation|cmd|command|task|mode|_?method|func|event", re.I
)
_ROUTE = re.compile(r"[^:]*/|[A-Z]\w+:\w+\Z")  # As "account/logout", or a wiki's "System:UserLogout".
_TOKEN_PARAMETER = re.compile(r".*(?:token|nonce|csrf|xsrf|sesskey|signature)", re.I)
# Letters and digits take turns in a token. A commit's id looks the same, but names no user.
_TOKEN = re.compile(r"(?![0-9a-f]{40}\Z)(?=.*(?:[a-z]\d+[a-z]|\d[a-z]+\d))[\w.=-]{16,400}", re.I)
_STATIC_TYPES = (
    "image/",
    "font/",
    "text/css",
    "text/javascript",
    "application/javascript",
    "application/pdf",
)
_TYPES = mimetypes.MimeTypes()  # Unlike the module's own functions, this does not depend on the machine.


def _any_of(*lists: str) -> str:
    return "|".join(verb.strip().replace(" ", " ?") for verb in ",".join(lists).split(","))


_GRAVE = _any_of(_LEAVING, _DESTROYING)
_SIGN_OUT_VERB = re.compile(_any_of(_LEAVING))
_VERB = re.compile(rf"(?:{_any_of(_LEAVING, _DESTROYING, _CHANGING)})\b")
# A verb may be joined to a word, as in "deleteinvoice" and "dologout", but not to an ending, as in "deleted".
_GRAVE_VERB = re.compile(rf"\b(?:do)?(?:{_GRAVE})(?:\b|(?<=\w{{6}})(?!tion)\w{{4}})")
# Elsewhere, "watch" and "mark" name things and people.
_COMMAND_VERB = re.compile(rf"\b(?:{_VERB.pattern}|watch\b|mark(?:\b|\w{{5}}))|{_GRAVE_VERB.pattern}")


def acts(url: str) -> bool:
    path, _, query = path_of(url).partition("?")
    parameters = parse_qsl(query, keep_blank_values=True, errors="replace")
    return _path_acts(path, bool(query)) or any(_parameter_acts(name, value) for name, value in parameters)


def carries_secret(url: str) -> bool:
    """Whether the URL itself may tell the server who is asking."""
    path, _, query = path_of(url).partition("?")
    parameters = parse_qsl(query, errors="replace")
    if any(_TOKEN_PARAMETER.fullmatch(name) or _TOKEN.fullmatch(value) for name, value in parameters):
        return True
    # A title that ends in an id is not both the command and its token.
    if any(_TOKEN.fullmatch(name) and not _is_command(name) for name in path.split("/")):
        return True
    return without_likely_session(url) != url


def _parameter_acts(name: str, value: str) -> bool:
    if _COMMAND_PARAMETER.fullmatch(name):
        return bool(_COMMAND_VERB.search(_words(value)))
    if _is_command(name, has_number=value.isdigit()):
        return value.lower() not in ("0", "false", "no")
    is_route = name == "page" or (_ROUTE.match(value) and "://" not in value)
    return bool(is_route) and _path_acts(value, has_query=False)


def _path_acts(path: str, has_query: bool) -> bool:
    names = (unquote(segment.partition(";")[0]).rpartition(":")[2] for segment in path.split("/"))
    has_number = any(map(str.isdigit, unquote(path)))
    return any(_is_command(name, has_number, has_query) for name in names if name)


def _is_command(name: str, has_number: bool = False, has_query: bool = False) -> bool:
    stem, dot, ending = name.partition(".")
    words = _words(stem)
    file_type = _TYPES.types_map[True].get(dot + ending.rpartition(".")[2].lower(), "")
    if file_type == "text/html" and not has_query:
        return bool(_SIGN_OUT_VERB.fullmatch(words))
    if file_type.startswith(_STATIC_TYPES) or _PHRASE.search(stem):
        return False
    if (has_number and _VERB.fullmatch(words)) or (has_query and _VERB.match(words)):
        return True
    is_title = _TITLE.match(stem) and not dot and not has_query
    return bool(_GRAVE_VERB.match(words) if is_title else _GRAVE_VERB.search(words))


def _words(name: str) -> str:
    """As "user log out", for "userLogOut" or "user_log-out"."""
    name = name[:_MAX_NAME_CHARS]
    if not name.isascii():
        letters = [each for each in unicodedata.normalize("NFD", name) if not unicodedata.combining(each)]
        name = unicodedata.normalize("NFC", "".join(letters)).replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
    return " ".join(_WORD.findall(name)).lower()
