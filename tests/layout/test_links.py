"""Every relative link in the tracked Markdown files leads to a file, and to a heading in it."""

import re
import subprocess
from urllib.parse import unquote, urlsplit

import pytest
from tests.samples import ROOT

CODE_BLOCK = re.compile(r"^ *(`{3,}).*?^ *\1", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"(`+).+?\1")
LINKS = (r"\]\(([^)\s]+)", r"^\[[^]]+\]: +(\S+)", r'\b(?:src|href)="([^"]+)"')


def prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """GitHub's rule: lower case, no punctuation, hyphens for spaces, and a number on a repeat."""
    found = set()
    for heading in re.findall(r"^#{1,6} +(.+?) *$", prose(page), re.MULTILINE):
        words = re.sub(r"\]\(.*?\)", "", heading)
        anchor = first = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{first}-{repeats}"
        found.add(anchor)
    return found


def resolves(link, page):
    parts = urlsplit(link)
    if parts.scheme or parts.netloc:
        return True
    target = page.parent / unquote(parts.path) if parts.path else page
    if not target.exists():
        return False
    if parts.fragment and target.suffix == ".md":
        return unquote(parts.fragment) in anchors(target)
    return True


def broken_links(page):
    text = CODE_SPAN.sub("code", prose(page))
    links = (link for pattern in LINKS for link in re.findall(pattern, text, re.MULTILINE))
    return [link for link in links if not resolves(link, page)]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="only a checkout has tracked files")
def test_every_relative_link_resolves():
    command = ["git", "ls-files", "-z", "*.md", ":!tests/released"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")[:-1]
    assert "README.md" in names
    broken = [f"{name}: {link}" for name in names for link in broken_links(ROOT / name)]
    assert not broken, "\n".join(broken)


def test_a_missing_file_or_heading_is_found_but_not_in_code(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# `--fair`, and φ\n## Twice\n## Twice\n"
        "```sh\n# A comment\n[a](in-a-block.md)\n```\n"
        "[a](#--fair-and-φ) [b](page.md#twice-1) [c](https://example.com/x) `[d](in-a-span.md)`\n"
        '[`e`](gone.md) [f](#a-comment) [g](page.md#twice-2) <img src="gone.png">\n',
        "utf-8",
    )
    assert broken_links(page) == ["gone.md", "#a-comment", "page.md#twice-2", "gone.png"]
