import pytest


@pytest.fixture(scope="module")
def pages(shared_library):
    for number in range(2):
        shared_library.add(f"de{number}", f"Das Passwort ändern, Teil {number}: cut and paste.", lang="de")
        shared_library.add(f"fr{number}", f"Le mot de passe {number}, sur example.com.", lang="fr")
    shared_library.add("verb", "Wir ändern es.", lang="de")
    shared_library.add("sv", "Hej.", lang="sv")  # "mot" and "de" are stop words there.
    shared_library.add("shell", "Der man ist, wo ich bin.", lang="de")
    return shared_library.crawl(
        commit="Run git commit and push, at example.com.",
        password="Pass it to example.com and wait.",
        third="Black and white at example.com, by de Vries.",
        man="The man pages.",
        bin="The bin folder.",
        folder="A folder.",
    )


@pytest.mark.parametrize(
    ("query", "found"),
    [
        pytest.param("Passwort ändern", ["de0", "de1", "verb"], id="and-is-no-form-of-a-german-word"),
        pytest.param("ändern", ["de0", "de1", "verb"], id="nor-of-that-word-alone"),
        pytest.param("comit", ["commit"], id="com-is-no-french-form-of-a-typo"),
        pytest.param("mot de passe", ["fr0", "fr1"], id="french-words-take-no-english-forms"),
        pytest.param(
            "man bin folder", ["bin", "folder", "man", "shell"], id="english-words-are-no-stop-words"
        ),
    ],
)
def test_languages_keep_their_words_apart(pages, query, found):
    assert sorted(pages.found(query)) == found
