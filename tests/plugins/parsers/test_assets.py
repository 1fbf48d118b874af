import pytest

from crawlerd.plugins.parsers.assets import guesses_in, hrefs_in_css, imports_in


@pytest.mark.parametrize(
    ("css", "hrefs"),
    [
        pytest.param("a{b:url(x.png),URL( 'y z.png' ),url(\"w\")}", ["x.png", "y z.png", "w"], id="quoting"),
        pytest.param(
            "@import 'a.css' print; @import url(b.css); a{content:'c'}", ["a.css", "b.css"], id="import"
        ),
        pytest.param(
            'a{b:image-set("a.avif" type("image/avif"), url(b.png) 2x, "c.png" 3x);content:"d"}',
            ["a.avif", "b.png", "c.png"],
            id="image-set",
        ),
        pytest.param("a{b:-webkit-image-set('a.png' 1x)}", ["a.png"], id="prefixed-image-set"),
        pytest.param("@font-face{src:local('A'),url(a.woff2) format('woff2')}", ["a.woff2"], id="font"),
        pytest.param("/* url(a) */ a{content:'url(b)';c:myurl(d)}", [], id="comment-string-other-function"),
        pytest.param("@namespace svg url(http://www.w3.org/2000/svg);", [], id="namespace"),
        pytest.param(r"a{b:url(a\(1\).png),url('\61 \0 ')}", ["a(1).png", "a\ufffd"], id="escapes"),
        pytest.param(r".a\'b{c:url(//h/*/x.png)}", ["//h/*/x.png"], id="escaped-quote-in-selector"),
    ],
)
def test_hrefs_in_css(css, hrefs):
    assert list(hrefs_in_css(css)) == hrefs


def test_imports_are_those_by_url():
    script = (
        """import a from "./a.js";import'/b.js';export*from"https://h/c";import d from "d";x.from"./e" """
    )
    assert list(imports_in(script)) == ["./a.js", "/b.js", "https://h/c"]


def test_guesses_are_paths_of_static_files():
    script = (
        r"""["a/b.js",'./c.css?v=1',"d\/e.json","Node.js","text/css","/delete/1","./node_modules/f.js"]"""
    )
    assert guesses_in(script) == ["a/b.js", "./c.css?v=1", "d/e.json"]
