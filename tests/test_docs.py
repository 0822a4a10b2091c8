"""The documentation's links resolve, and its command lines and settings are valid."""

import re
import shlex
from itertools import pairwise, takewhile
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from streams.app.settings import Settings, load_settings
from streams.cli.main import build_app

PROJECT_ROOT = Path(__file__).parents[1]
TOKENS_BY_PAGE = {
    page: MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    for page in [
        PROJECT_ROOT / "README.md",
        PROJECT_ROOT / "CHANGELOG.md",
        *sorted(PROJECT_ROOT.glob("docs/**/*.md")),
    ]
}


def list_inline_tokens(page):
    return [child for token in TOKENS_BY_PAGE[page] for child in token.children or ()]


def iter_relative_links(page):
    """Yield the target path and the anchor of each relative link in `page`."""
    for token in list_inline_tokens(page):
        url = token.attrs.get("href") or token.attrs.get("src")
        if url and "://" not in url:
            path, _, anchor = url.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = (
        token
        for previous, token in pairwise(TOKENS_BY_PAGE[page])
        if previous.type == "heading_open"
    )
    return [
        re.sub(r"[^\w\- ]", "", heading.content.lower()).replace(" ", "-") for heading in headings
    ]


def list_code_blocks(language):
    return [
        token.content
        for tokens in TOKENS_BY_PAGE.values()
        for token in tokens
        if token.info == language
    ]


def iter_command_lines():
    """Yield the arguments of each `hubbub` in a shell block, up to a pipe or redirection."""
    for block in list_code_blocks("sh"):
        for line in block.replace("\\\n", "").splitlines():
            if "hubbub" in (words := shlex.split(line, comments=True)):
                arguments = words[words.index("hubbub") + 1 :]
                yield list(takewhile(lambda word: word not in ("|", ">", ">>", "&&"), arguments))


def find_command(words):
    """Return the command that the leading `words` name, and the remaining words."""
    command = typer.main.get_command(build_app())
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


@pytest.mark.parametrize(
    "page", TOKENS_BY_PAGE, ids=lambda page: str(page.relative_to(PROJECT_ROOT))
)
def test_links_and_anchors_resolve(page):
    for target, anchor in iter_relative_links(page):
        assert target.is_file()
        assert not anchor or list_anchors(target).count(anchor) == 1, f"{target.name}#{anchor}"


def test_readme_links_to_every_page():
    readme = PROJECT_ROOT / "README.md"
    assert set(TOKENS_BY_PAGE) <= {readme, *(target for target, _ in iter_relative_links(readme))}


@pytest.mark.parametrize("words", list(iter_command_lines()), ids=" ".join)
def test_command_lines_parse(words):
    command, arguments = find_command(words)
    assert command.make_context("hubbub", list(arguments)).args == []


def test_inline_commands_use_only_existing_options():
    code_spans = (
        token.content
        for page in TOKENS_BY_PAGE
        for token in list_inline_tokens(page)
        if token.type == "code_inline"
    )
    mentions = {text for text in code_spans if re.match(r"hubbub [a-z]", text)}
    assert mentions
    for mention in mentions:
        command, words = find_command(mention.split()[1:])
        options = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options, mention


@pytest.mark.parametrize("toml_text", list_code_blocks("toml"), ids=lambda block: block.split()[0])
def test_settings_examples_load(toml_text, tmp_path):
    path = tmp_path / "hubbub.toml"
    path.write_text(toml_text, "utf-8")
    assert isinstance(load_settings(path), Settings)
