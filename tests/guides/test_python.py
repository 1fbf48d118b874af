from tests.support.guides import Guide


def test_the_examples_of_the_python_page(site, tmp_path):
    site.add_page("/", "An event loop", title="Home")
    with Guide(
        "../python.md", tmp_path, {"https://example.org": site.origin, "example.org": site.address}
    ) as guide:
        assert f"{site.url('/')} Home An event loop" in guide.run("Crawling")
        assert f"{site.url('/')} False" in guide.run("Reading and steering")
