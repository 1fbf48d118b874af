import pytest

from tests.support.parsing import parse

PROSE = "Quinces ripen late in the autumn, and they keep for many weeks in a cool and airy room. "
POST = f"<h1>Quinces</h1><p>{PROSE * 2}</p>"
TIME = '<time datetime="2024-01-02">2 January</time>'
REPLIES = {
    "named": '<div class="comment"><p>Reply {n}</p></div>',
    "microdata": '<div itemscope itemtype="https://schema.org/Comment">Reply {n}</div>',
    "articles": f"<article><header>Ann, {TIME}</header><p>Reply {{n}}</p></article>",
    "signed": f'<div class="x"><div><b class="username">Ann</b> {TIME}</div><div>Reply {{n}}</div></div>',
    "tracker": '<div id="change-{n}"><h3 id="n{n}"><a href="#n{n}">{n}</a> by <span class="author">Ann</span></h3>'
    "<div>Reply {n}</div></div>",
}


def replies(kind):
    return "".join(REPLIES[kind].format(n=n) for n in (1, 2))


@pytest.mark.parametrize("page", ["<main>{}<div>{}</div></main>", "<main>{}</main><div>{}</div>", "{}{}"])
@pytest.mark.parametrize("kind", REPLIES)
def test_comments_are_kept_apart_and_end_the_markdown(kind, page):
    found = parse(page.format(POST, replies(kind)))
    assert found.text == f"Quinces\n\n{PROSE * 2}".strip()
    assert "Reply 1" in found.comments
    assert found.comments.endswith("Reply 2")
    assert found.markdown.endswith("Reply 2")


@pytest.mark.parametrize(
    "part",
    [
        f'<div class="event">{TIME}<p>Reply day</p></div>' * 2,
        f"<article><h2>Version 2</h2>{TIME}<p>Reply faster</p></article>" * 2,
        '<div class="doc-comment"><p>Reply to a message.</p></div>',
        '<section id="comments"><h2>Comments</h2><p>Reply with a hash.</p></section><section id="replies">x</section>',
        '<pre><div class="comment"># Reply</div></pre>',
    ],
)
def test_what_only_looks_like_a_comment_is_text(part):
    found = parse(f"<main>{POST}{part}</main>")
    assert "Reply" in found.text
    assert not found.comments


def test_the_posts_of_a_thread_are_its_text():
    found = parse(f"<main><h1>When?</h1>{replies('signed')}</main>")
    assert (found.text.count("Reply"), found.comments) == (2, "")


def test_an_avatar_is_no_part_of_a_comment():
    found = parse(
        f'{POST}<div class="comment"><img class="avatar" src="/ann.png"><p>See <img src="/shot.png"></div>'
    )
    assert ("ann.png" in found.markdown, "shot.png" in found.markdown) == (False, True)


def test_the_form_for_a_comment_is_none():
    form = "<div><h3>Leave a reply</h3><form><p>Your name <input></p><button>Send</button></form></div>"
    assert parse(f'{POST}<div id="comments">{replies("named")}{form}</div>').comments == "Reply 1\n\nReply 2"
    assert parse(f'{POST}<div id="comments">{form}</div>').comments == ""


@pytest.mark.parametrize("page", ["<main>{}</main><aside>{}</aside>", "<main>{}{}</main>", "{}{}"])
@pytest.mark.parametrize("name", ["comments", "recent-comments"])
def test_a_comment_on_another_page_changes_nothing_here(page, name):
    def markdown(newest):
        links = (f'<li>Ann on <a href="/p{n}#comment-{n}">How pear {n} ripens</a>' for n in (newest, 1))
        return parse(
            page.format(POST, f'<div class="{name}"><h2>Latest</h2><ul>{"".join(links)}</ul></div>')
        ).markdown

    assert markdown(2) == markdown(3)


@pytest.mark.parametrize(
    "comment", ["<div>Well said{}</div>", "<div>Well said</div>{}", "<h4>Well said</h4>{}"]
)
def test_a_comment_outlives_its_form(comment):
    body = comment.format("<form><input type=hidden><button>Like</button></form>")
    found = parse(f'{POST}<div class="comment"><span class="author">Bo</span>{body}</div>')
    assert found.comments == "Bo\n\nWell said"
