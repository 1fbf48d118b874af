import inspect
import pkgutil
import re
import subprocess
import sys

import pytest

import crawlerd


@pytest.mark.parametrize("name", sorted({*crawlerd.__all__, "IndexLost", "Page", "Settings", "Slot"}))
def test_each_public_name_is_exported(name):
    assert name in crawlerd.__all__
    assert getattr(crawlerd, name) is not None


def test_no_other_name_is():
    assert sorted(crawlerd._HOMES) == sorted(crawlerd.__all__)
    assert not hasattr(crawlerd, "Client")


def annotations_in(public):
    members = vars(public) if inspect.isclass(public) else {"function": public}
    for name, annotation in members.get("__annotations__", {}).items():
        if not name.startswith("_"):
            yield annotation
    for name, member in members.items():
        function = member.fget if isinstance(member, property) else member
        if inspect.isfunction(function) and not name.startswith("_"):
            yield from function.__annotations__.values()


# The sections of `Settings` are read as attributes, and a plugin never has to name one. A `WordIndex` is only handed on.
@pytest.mark.parametrize("name", sorted(set(crawlerd.__all__) - {"Settings", "WordIndex"}))
def test_each_type_that_a_public_interface_names_is_public(name):
    named = set()
    for annotation in annotations_in(getattr(crawlerd, name)):
        pattern = r"[A-Z]\w+" if isinstance(annotation, str) else r"crawlerd[a-z_.]*\.(\w+)"
        named.update(re.findall(pattern, str(annotation)))
    assert named - {"None", "Document"} <= set(crawlerd.__all__)  # A Document is turbohtml's.


def test_importing_the_package_loads_nothing_else():
    program = "import sys, crawlerd; print(*(name for name in sys.modules if name.startswith('crawlerd')))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["crawlerd"]


def test_no_folder_hides_a_public_name():
    assert {module.name for module in pkgutil.iter_modules(crawlerd.__path__)}.isdisjoint(crawlerd.__all__)
