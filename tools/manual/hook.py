"""MkDocs calls these. It loads this file by its path, so the root must be put on sys.path."""

import importlib
import sys
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(_ROOT))

from tools.manual import links, reference  # noqa: E402


def on_files(files: Any, config: Any) -> None:
    generated = importlib.import_module("mkdocs.structure.files").File.generated
    colours = importlib.import_module("pygments.formatters").HtmlFormatter().get_style_defs(".codehilite")
    sources = links.pages(Path(config.docs_dir).parent)
    for path, text in {**reference.pages(), **sources, "code.css": colours}.items():
        files.append(generated(config, path, content=text))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    return markdown if page.file.generated_by else links.turned_inward(links.without_comments(markdown))
