"""URLs that do something when they are requested, such as signing out or deleting.

A URL acts if a verb stands where programs put their commands: as a parameter's name, as the value of a parameter
such as `action`, or as a segment of the path. A verb in a title or a search is only a topic.
"""

import re
from urllib.parse import parse_qsl, unquote

from crawlerd.urls.parts import host_of, path_of
from crawlerd.urls.tracking import without_likely_session

ACTS = (
    "it looks like a link that acts, such as to sign out or delete, and the request would carry credentials "
    "or a session; to fetch it, give it a [[sites]] entry with follow_actions = true"
)

_LEAVING = r"(?:log|sign) ?(?:out|off)|abmelden|deconnexion|cerrar sesion"
_DESTROYING = r"delete|del|remove|destroy|erase|purge|trash|unsubscribe|opt ?out|revoke|deactivate"
# These verbs also name ordinary pages, so in a path they count only beside an id.
_CHANGING = (
    r"cancel|approve|reject|accept|decline|confirm|disable|enable|reset|clear|revert|rollback|restore|toggle"
    r"|subscribe|(?:un)?(?:publish|lock|ban|follow|like)|(?:up|down)?vote|unwatch|mark ?(?:as )?read|add to cart"
)
# What such a verb is applied to, and the words that programs put around it.
_OBJECTS = (
    r"(?:do|my|me|all|user|account|session|auth|sso|member|profile|item|post|page|comment|message|file|entry"
    r"|record|cookie|id|now)s?"
)


def _command(verbs: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{_OBJECTS} ?){{0,2}}(?:{verbs})(?: ?{_OBJECTS}){{0,2}}")


_LEAVES = _command(_LEAVING)
_LEAVES_OR_DESTROYS = _command(f"{_LEAVING}|{_DESTROYING}")
_ANY_COMMAND = _command(f"{_LEAVING}|{_DESTROYING}|{_CHANGING}")
_COMMAND_AS_NAME = _command(f"{_LEAVING}|{_DESTROYING}|add to cart|approve|cancel|(?:up|down)?vote")
_ANY_VERB = re.compile(rf"\b(?:{_LEAVING}|{_DESTROYING}|{_CHANGING}|watch)\b")
_COMMAND_PARAMETER = re.compile(
    r"\w*action|act|a|do|op|operation|cmd|command|task|mode|_?method|func|event", re.I
)
_TOKEN_PARAMETER = re.compile(r".*(?:token|nonce|csrf|xsrf|sesskey|signature)", re.I)
_MANUAL_FOLDER = re.compile(
    r"docs?|documentation|help|support|faqs?|kb|guides?|tutorials?|how-?tos?|man|manual|reference|commands|tree|blob",
    re.I,
)
_MANUAL_HOST = re.compile(r"(?:docs?|documentation|manual|reference|man|learn)\.", re.I)
_TOPIC = re.compile(
    "delete|del|remove|destroy|erase|purge|revoke", re.I
)  # A manual's host may have a real logout.
# A name is a title only right within one of these. In "/functions/resize/delete", it is a command.
_ARTICLE_FOLDER = re.compile(
    r"wiki|blog|news|articles?|glossary|tags?|ref|spec|handbook|learn|cli|sql|lang|language|syntax|statements"
    r"|keywords|operators|functions|methods|builtins|[\w.]+[-_](?:docs?|manual|guide|reference|commands|statements)",
    re.I,
)
_SCRIPT_ENDING = re.compile(r"\.(?:php|aspx?|ashx|jsp|do|action|cgi|pl|cfm)$", re.I)
_DATE_FOLDERS = re.compile(r"/(?:19|20)\d\d(?:/\d\d?){1,2}\Z")
_ID = re.compile(r"\d+|(?=\D*\d)[0-9a-f-]{12,}|(?=\D*\d)\w{16,}", re.I)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_]")
_MAX_COMMAND_CHARS = 60


def acts(url: str) -> bool:
    path, _, query = path_of(url).partition("?")
    parameters = parse_qsl(query, keep_blank_values=True, errors="replace") if query else []
    if any(_parameter_acts(name, value) for name, value in parameters):
        return True
    has_target = any(_ID.fullmatch(value) or _TOKEN_PARAMETER.fullmatch(name) for name, value in parameters)
    names = [unquote(name.partition(";")[0]) for name in path.split("/") if name]
    if _MANUAL_HOST.match(host_of(url)) and names and not query and _TOPIC.fullmatch(names[-1]):
        names.insert(0, "docs")  # The host's name says what a folder's would.
    return _path_acts(names, has_target)


def carries_secret(url: str) -> bool:
    """Whether the URL itself may tell the server who is asking."""
    if "=" not in url:
        return False
    names = [pair.partition("=")[0] for pair in url.partition("?")[2].split("&")]
    return any(map(_TOKEN_PARAMETER.fullmatch, names)) or without_likely_session(url) != url


def _words(text: str) -> str:
    """As in "user log out", for "userLogOut" or "user_log-out". Empty if the text is too long for a command."""
    return " ".join(_WORD.findall(text)).lower() if len(text) <= _MAX_COMMAND_CHARS else ""


def _parameter_acts(name: str, value: str) -> bool:
    if _COMMAND_PARAMETER.fullmatch(name):
        return bool(_ANY_VERB.search(_words(value)) or _ANY_COMMAND.fullmatch(_words(value)))
    if _COMMAND_AS_NAME.fullmatch(_words(name)):
        return value.lower() not in ("0", "false", "no")
    if "/" in value and "://" not in value:  # A route, as in "?r=account/logout".
        return _path_acts([part for part in value.split("/") if part], has_target=False)
    return _is_special_page(value)


def _is_special_page(name: str) -> bool:
    """Wikis keep their commands among their articles, under names such as "System:UserLogout"."""
    _, colon, title = name.rpartition(":")
    words = _words(title)
    return bool(colon and _LEAVES.fullmatch(words) and not re.fullmatch(_LEAVING, words))


def _path_acts(names: list[str], has_target: bool) -> bool:
    if names and _is_special_page(names[-1]):
        return True
    # A command ends its path, but for what it is applied to.
    ends_with_id = bool(names and _ID.fullmatch(names[-1]))
    for at in range(len(names))[-3 if ends_with_id else -1 :]:
        words = _words(_SCRIPT_ENDING.sub("", names[at]))
        folders = names[:at]
        follows_date = _DATE_FOLDERS.search("/".join(["", *folders])) is not None
        follows_id = bool(folders and _ID.fullmatch(folders[-1])) and not follows_date
        if has_target or ends_with_id or (follows_id and not _LEAVES.fullmatch(words)):
            if _ANY_COMMAND.fullmatch(words):
                return True
        elif _LEAVES_OR_DESTROYS.fullmatch(words) and not _hold_reading_matter(folders):
            return True
    return len(names) == 1 and bool(_LEAVES.fullmatch(_words(names[0].partition(".htm")[0])))


def _hold_reading_matter(folders: list[str]) -> bool:
    """Whether a name in these folders is a title. In "/blog/my-post/delete" it is not, since it follows one."""
    named = [name for name in folders if not name.isdigit()]
    return any(map(_MANUAL_FOLDER.fullmatch, named)) or bool(named and _ARTICLE_FOLDER.fullmatch(named[-1]))
