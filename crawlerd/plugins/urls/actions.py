"""URLs that do something when they are requested, such as signing out or deleting.

A URL acts if one of its names is a command. The names are the end of its path, and its parameters with their values.
A command is a few words that start or end with a verb from the list below, however the words are joined.
This is a guess, so `report` shows what it holds back.
"""

import re
import unicodedata
from urllib.parse import parse_qsl, unquote

from crawlerd.plugins.urls.parts import path_of
from crawlerd.plugins.urls.tracking import without_likely_session

LOOKS_LIKE_ACTION = "it looks like a link that acts"  # By these words `report` knows the reason.
ACTS = (
    f"{LOOKS_LIKE_ACTION}, such as to sign out or delete, and the request would carry credentials "
    "or a token; to fetch it, give it a [[sites]] entry with follow_actions = true"
)

# The verbs are in lower case and without accents. A space in one may be left out.
SIGNING_OUT = """
    log out, log off, sign out, sign off, abmelden, ausloggen, deconnexion, deconnecter, cerrar sesion, se deconnecter,
    desconectar, salir, sair, esci, disconnetti, uitloggen, afmelden, logga ut, logg ut, log ud, wyloguj, odhlasit, cikis,
    выход, выити, 退出, 注销, 登出, ロクアウト, 로그아웃
"""
_DESTROYING = """
    delete, remove, destroy, erase, purge, trash, unsubscribe, opt out, revoke, deactivate, loschen, loeschen,
    entfernen, abbestellen, deaktivieren, supprimer, effacer, desabonner, desinscrire, desinscription, eliminar,
    borrar, darse de baja, excluir, apagar, deletar, remover, elimina, cancella, rimuovi, verwijder, verwijderen,
    uitschrijven, radera, ta bort, usun, smazat, удалить, отписаться, 删除, 削除, 삭제
"""
# These verbs also name ordinary pages, so in a path they count only beside an id.
_CHANGING = """
    del, cancel, approve, reject, accept, decline, confirm, disable, enable, reset, clear, revert, rollback, restore,
    toggle, subscribe, publish, unpublish, lock, unlock, ban, unban, follow, unfollow, like, unlike, vote, up vote,
    down vote, watch, unwatch, mark, mark read, mark as read, add to cart, stornieren, kundigen, kuendigen, bestaetigen,
    bestatigen, genehmigen, ablehnen, annuler, valider, confirmer, cancelar, anular, aprobar, confirmar, annulla,
    annuleren, sil, slet, slett
"""
_MAX_NAME_CHARS = 60
_MIN_JOINED_VERB_CHARS = 6  # A shorter verb is too often part of another word.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_A-Za-z]+")
# The value of one of these parameters is a topic or a version.
_TOPIC_PARAMETER = re.compile(r"q|s|query|search|tag|title|id|v", re.I)
_TOKEN_PARAMETER = re.compile(r".*(?:token|nonce|csrf|xsrf|sesskey|signature)", re.I)
_TOKEN = re.compile(r"(?=[\w-]*\d)(?:[0-9a-f-]{12,}|[a-z0-9]{16,})", re.I)
_SCRIPT_ENDING = re.compile(r"\.(?:php\d?|aspx?|ashx|jsp|do|action|cgi|pl|cfm)$", re.I)
_PAGE_ENDING = re.compile(r"\.html?$", re.I)
_FILE_ENDING = re.compile(r"\.(?:m?js|css|map|png|jpe?g|gif|svg|webp|avif|ico|woff2?|pdf|md|txt)$", re.I)
_DATE_FOLDERS = re.compile(r"/(?:19|20)\d\d(?:/\d\d?){1,2}(?=/)")


class _Verbs:
    """Finds some verbs in a name, which comes as words with a space between them."""

    def __init__(self, *lists: str) -> None:
        verbs = [verb.strip() for verb in ",".join(lists).split(",")]
        verb = "|".join(verbs).replace(" ", " ?")
        long_verb = "|".join(each.replace(" ", "") for each in verbs if len(each) >= _MIN_JOINED_VERB_CHARS)
        # As in "deleteinvoice" and "dologout", but not "deleted", "confirmation" or "blogout".
        joined = rf"(?:{long_verb})(?!ation|lation|ance|ing)[a-z]{{4,}}|[a-z]{{2,}}(?:{long_verb})"
        self.alone = re.compile(verb).fullmatch
        self.in_command = re.compile(rf"(?:{verb})(?: \w+){{0,2}}|\w+ (?:{verb})|{joined}").fullmatch
        self.anywhere = re.compile(rf"\b(?:{verb}|{joined})\b").search


_SIGN_OUT_VERBS = _Verbs(SIGNING_OUT)
_GRAVE_VERBS = _Verbs(SIGNING_OUT, _DESTROYING)
_ALL_VERBS = _Verbs(SIGNING_OUT, _DESTROYING, _CHANGING)


def acts(url: str) -> bool:
    path, _, query = path_of(url).partition("?")
    parameters = parse_qsl(query, keep_blank_values=True, errors="replace") if query else []
    if any(_parameter_acts(name, value) for name, value in parameters):
        return True
    has_id = any(
        _TOKEN_PARAMETER.fullmatch(name) or (name != "v" and _is_id(value)) for name, value in parameters
    )
    return _path_acts(path, has_id)


def carries_secret(url: str) -> bool:
    """Whether the URL itself may tell the server who is asking."""
    path, _, query = url.partition("?")
    if _TOKEN.fullmatch(path.rstrip("/").rpartition("/")[2]):
        return True
    if "=" not in url:
        return False
    for pair in query.split("&"):
        name, _, value = pair.partition("=")
        if _TOKEN_PARAMETER.fullmatch(name) or (name != "id" and _TOKEN.fullmatch(value)):
            return True
    return without_likely_session(url) != url


def _is_id(text: str) -> bool:
    return text.isdigit() or _TOKEN.fullmatch(text) is not None


def _words(name: str) -> str:
    """As "user log out", for "userLogOut" or "user_log-out". Empty if the name is too long for a command."""
    if len(name) > _MAX_NAME_CHARS:
        return ""
    return " ".join(_WORD.findall(without_accents(name))).lower()


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    letters = [letter for letter in unicodedata.normalize("NFD", text) if not unicodedata.combining(letter)]
    return unicodedata.normalize("NFC", "".join(letters)).replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")


def _parameter_acts(name: str, value: str) -> bool:
    if _ALL_VERBS.in_command(_words(name)):
        return value.lower() not in ("0", "false", "no")
    if _TOPIC_PARAMETER.fullmatch(name):
        return _is_special_page(value) or ("/" in value and _path_acts(value, has_id=False))
    if "/" in value:  # A route, as in "?r=account/logout".
        return "://" not in value and _path_acts(value, has_id=False)
    return bool(_ALL_VERBS.in_command(_words(value))) or _is_program_command(value)


def _is_special_page(title: str) -> bool:
    """Wikis keep their commands among their articles, under titles such as "System:UserLogout"."""
    namespace, _, name = title.rpartition(":")
    return namespace[:1].isupper() and bool(_SIGN_OUT_VERBS.in_command(_words(name)))


def _is_program_command(name: str) -> bool:
    """A verb counts anywhere in a name that is written as programs write theirs, and not as a title is."""
    is_title = "-" in name or " " in name or (name[:1].isupper() and "_" in name)
    return not is_title and bool(_GRAVE_VERBS.anywhere(_words(name)))


def _path_acts(path: str, has_id: bool) -> bool:
    names = [unquote(name.partition(";")[0]) for name in _DATE_FOLDERS.sub("", path).split("/") if name]
    if not names or _FILE_ENDING.search(names[-1]):
        return False
    # A command ends its path, but for what it is applied to.
    if _is_id(names[-1]):
        return any(_name_acts(name, has_id=True) for name in names[-3:-1])
    folder = names[-2] if len(names) > 1 else ""
    return _name_acts(names[-1], has_id or _is_id(folder)) or bool(_GRAVE_VERBS.alone(_words(folder)))


def _name_acts(name: str, has_id: bool) -> bool:
    name, is_script = _SCRIPT_ENDING.subn("", name)
    name, is_page = _PAGE_ENDING.subn("", name)
    words = _words(name.rpartition(":")[2])
    if is_page and not has_id:
        return bool(_SIGN_OUT_VERBS.in_command(words))
    if is_script and _GRAVE_VERBS.anywhere(words):
        return True
    verbs = _ALL_VERBS if has_id else _GRAVE_VERBS
    return bool(verbs.in_command(words)) or _is_program_command(name)
