"""What a worker is asked about a page behind a login, and what it answers. Neither holds a secret."""

from msgspec import Struct


class LoginQuery(Struct, frozen=True):
    url: str = ""  # Of the login page, if there is one.
    fields: tuple[str, ...] = ()  # The names that the login form must have. With none, it needs a password.
    signed_out_text: str = ""  # The setting `signed_out`.


class Form(Struct):
    """A login form, as a browser would send it if nothing were typed."""

    action: str
    method: str
    is_multipart: bool
    encoding: str
    names: list[str]
    entries: list[tuple[str, str]]
    button: list[tuple[str, str]]  # What the default button adds.
    buttons: list[str]  # The names of all its submit buttons.


class LoginSigns(Struct):
    """What a page shows of whether its reader is signed in. An answer that is not HTML shows nothing."""

    form: Form | None = None
    first_step: Form | None = None  # With no `form`: one that has some of the fields, but not the password.
    field_names: list[list[str]] = []  # Of each of its forms, for a message.
    links_to_form: bool = False
    offers_sign_out: bool = (
        False  # If so, its `form` may be one to change a password, and its links mean nothing.
    )
    has_signed_out_text: bool = False
    refresh: str = ""  # Where a <meta> refresh leads.
