"""The pages link to files of the repository, as a git host shows them. The manual gets a page for each."""

import posixpath
import re
from pathlib import Path

_FENCE_OR_COMMENT = re.compile(r"^(```+).*?^\1$|^<!--.*?-->\n", re.MULTILINE | re.DOTALL)
_OUTWARD = re.compile(r"\]\(\.\./([^)#]+)")


def without_comments(text: str) -> str:
    """They are for the tests."""
    return _FENCE_OR_COMMENT.sub(lambda found: found[0] if found[1] else "", text)


def _page(path: str) -> str:
    return f"source/{path.strip('/').removesuffix('.md').replace('/.', '/').lstrip('.')}.md"


def turned_inward(text: str) -> str:
    """A link to a file that is missing leads to no page, and so fails the build."""
    return _OUTWARD.sub(lambda found: f"]({_page(found[1])}", text)


def pages(root: Path) -> dict[str, str]:
    """By their paths in the manual."""
    linked = {path for page in root.glob("docs/*.md") for path in _OUTWARD.findall(page.read_text("utf-8"))}
    pending, found = sorted(linked), {}
    while pending:
        path = pending.pop().strip("/")
        page, place = _page(path), root / path
        if place.is_dir():
            names = sorted(each.name for each in place.iterdir() if each.name[0] not in "._")
            pending += [f"{path}/{name}" for name in names]
            targets = (posixpath.relpath(_page(f"{path}/{name}"), posixpath.dirname(page)) for name in names)
            items = (f"- [`{name}`]({target})\n" for name, target in zip(names, targets, strict=True))
            found[page] = f"# `{path}/`\n\n{''.join(items)}"
        elif place.is_file():
            text = place.read_text("utf-8", errors="replace")
            fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`+", text))])
            shown = f"# `{path}`\n\n{fence}{place.suffix[1:]}\n{text.rstrip()}\n{fence}\n"
            found[page] = text if place.suffix == ".md" else shown
    return found
