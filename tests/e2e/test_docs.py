"""Every relative link in the Markdown files, and every page that an example names, must lead somewhere."""

import re
import subprocess
from collections import Counter

from harness import ROOT

FENCED_CODE = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
INLINE_CODE = re.compile(r"`[^`\n]*`")
HEADING = re.compile(r"^#+ (.+)$", re.MULTILINE)
RELATIVE_LINK = re.compile(r"\]\((?![a-z]+:)([^)\s]+)")
PAGE_IN_COMMENT = re.compile(r"docs/[\w-]+\.md(?:#[\w-]+)?")


def files(pattern):
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", pattern]
    names = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()
    assert names, f"no file matches {pattern}"
    return [ROOT / name for name in names]


def prose(page):
    return FENCED_CODE.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them: in lower case, without punctuation, and numbered if a heading repeats."""
    names = Counter(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in HEADING.findall(prose(page)))
    return {f"{name}-{number}" if number else name for name, count in names.items() for number in range(count)}


def links(page):
    return RELATIVE_LINK.findall(INLINE_CODE.sub("", prose(page)))


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))


def test_relative_links_resolve():
    broken = [
        f"{page.relative_to(ROOT)}: {link}"
        for page in files("*.md")
        for link in links(page)
        if not resolves(link, page)
    ]
    assert broken == []


def test_the_pages_that_examples_name_exist():
    named = {link for example in files("examples/*") for link in PAGE_IN_COMMENT.findall(example.read_text())}
    assert named
    assert [link for link in named if not resolves(link, ROOT / "README.md")] == []


def test_a_missing_page_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `ledger`'s upgrade\n```sh\n# comment\n```\n"
        "[a](#the-ledgers-upgrade) [`b`](page.md#comment) [c](other.md) [d](https://example.com) `[e](code)`\n"
    )
    found = {link: resolves(link, page) for link in links(page)}
    assert found == {"#the-ledgers-upgrade": True, "page.md#comment": False, "other.md": False}
