"""What crawlerd assumes of its libraries, its Python, its system and its installer."""

import ast
import os
import re
import shlex
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from crawlerd.util.installation import install_command
from tests.support.harness import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {name: PROJECT["optional-dependencies"][name] for name in ("browser", "cluster", "mcp", "semantic")}
REQUIREMENTS = [Requirement(line) for lines in (PROJECT["dependencies"], *EXTRAS.values()) for line in lines]
# These names have no underscore, but their libraries do not document them.
UNDOCUMENTED = {
    "aiohttp": "ResponseHandler",
    "markdown-it-py": "rules_block",
    "publicsuffixlist": "PSLFILE",
    "tantivy": 'getattr(result, "count"',
    "warcio": "stream.limit",
}


def modules_with_private_names(source):
    nodes = list(ast.walk(ast.parse(source)))
    origins = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            origins |= {alias.asname or alias.name: prefix + alias.name for alias in node.names}
    used = list(origins.values())
    for node in nodes:
        if isinstance(node, ast.Attribute) and node.attr.startswith("_"):
            first, _, rest = ast.unparse(node).partition(".")
            used += [f"{origins[first]}.{rest}"] if first in origins else []
    return {name.partition(".")[0] for name in used if re.search(r"\._[^_]", name)}


@pytest.mark.slow
def test_a_library_whose_private_names_are_used_has_an_upper_bound():
    sources = [file.read_text() for file in (ROOT / "crawlerd").rglob("*.py")]
    modules = set().union(*map(modules_with_private_names, sources)) - {"crawlerd", *sys.stdlib_module_names}
    assert "ray" in modules
    distributions = packages_distributions()
    private = {canonicalize_name(distributions.get(module, [module])[0]) for module in modules}
    bounded = {
        each.name for each in REQUIREMENTS if any(part.operator in ("<", "==") for part in each.specifier)
    }
    assert private | UNDOCUMENTED.keys() <= bounded
    for name in UNDOCUMENTED.values():
        assert any(name in source for source in sources), f"{name} is no longer used"


def test_the_tested_versions_are_within_the_bounds():
    pins = re.findall(r"(?m)^(.+)==(.+)$", (ROOT / "constraints.txt").read_text())
    tested = {canonicalize_name(name): version for name, version in pins}
    assert [
        each for each in REQUIREMENTS if each.name in tested and tested[each.name] not in each.specifier
    ] == []


def test_the_metadata_and_the_readme_name_the_same_pythons():
    allowed = list(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{minor}" for minor in range(40)))
    assert re.findall(r"Python :: (3\.\d+)", str(PROJECT["classifiers"])) == allowed
    assert f"Python {allowed[0]} to {allowed[-1]}" in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("system", ["darwin", "win32"])
@pytest.mark.parametrize(
    "use",
    [
        "from crawlerd.cli.main import main",
        "import crawlerd\ntry: crawlerd.crawl([])\nexcept crawlerd.CrawlerdError as error: sys.exit(f'crawlerd: {error}')",
    ],
    ids=["command", "python"],
)
def test_another_system_gets_one_line(system, use):
    program = f"import shutil, sys; sys.platform = {system!r}; sys.modules['fcntl'] = None\n{use}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch(f"crawlerd: only Linux is supported, not {system}; .*\n", done.stderr)


@pytest.mark.parametrize(
    ("files", "installer"),
    [
        pytest.param(
            {"pipx_metadata.json": "", "path/pip.py": ""}, "PIPX_HOME={root} pipx inject 'my env'", id="pipx"
        ),
        pytest.param({"path/pip.py": ""}, "{python} -m pip install", id="pip"),
        pytest.param({"pyvenv.cfg": "uv = 0.9\n"}, "uv pip install --python {python}", id="uv"),
        pytest.param(
            {"path/ensurepip.py": ""}, "{python} -m ensurepip && {python} -m pip install", id="no-pip"
        ),
    ],
)
def test_the_advice_for_an_extra_fits_the_installation(tmp_path, files, installer):
    folder = tmp_path / "venvs/my env"
    venv.create(folder, symlinks=True)
    requires = "".join(
        f'Requires-Dist: {line}; extra == "{name}"\n' for name in EXTRAS for line in EXTRAS[name]
    )
    for name, text in (files | {"path/crawlerd-1.dist-info/METADATA": "Name: crawlerd\n" + requires}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("a") as file:
            file.write(text)
    python = str(folder / "bin/python")
    program = "from crawlerd.util.installation import install_command; print(install_command('browser'))"
    env = {
        "PYTHONPATH": os.pathsep.join([str(folder / "path"), str(ROOT)]),
        "PATH": "",
        "HOME": "/nonexistent",
    }
    advice = subprocess.check_output([python, "-c", program], env=env, cwd=tmp_path, text=True)
    expected = installer.format(python=shlex.quote(python), root=tmp_path)
    assert advice == f"{expected} {shlex.join(EXTRAS['browser'])}\n"


def test_the_advice_for_an_extra_that_a_clone_has_gained_installs_the_clone_again():
    assert shlex.split(install_command("new"))[-2:] == ["-e", f"{ROOT}[new]"]


def test_no_advice_asks_a_registry_for_crawlerd():
    files = [
        *ROOT.glob("*.md"),
        *ROOT.glob("[a-z]*/**/*.md"),
        *ROOT.glob("crawlerd/**/*.py"),
        *ROOT.glob("config/*"),
    ]
    by_name = re.compile(
        r"""(?:[Ii]nstall|uvx|pipx run) ['"`]crawlerd(?:\[[\w,]+\])?['"`]|(?:pipx?|tool) install crawlerd"""
    )
    assert [file for file in files if by_name.search(file.read_text())] == []
