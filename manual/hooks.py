"""MkDocs hooks that add the repository's top-level pages and the references to the site."""

import re
from pathlib import Path

from mkdocs.structure.files import File

from manual.references import format_command_reference, format_python_reference

ROOT = Path(__file__).parent.parent
TOP_LEVEL_PAGES = {"README.md": "index.md"} | {n: n for n in ("CONTRIBUTING.md", "CHANGELOG.md")}
STATIC_FILES = "LICENSE", "CITATION.cff"
REFERENCES = {"commands.md": format_command_reference, "api.md": format_python_reference}


def on_config(config):
    """Build the navigation from the table under the README's heading Manual."""
    table = (ROOT / "README.md").read_text().partition("## Manual")[2]
    config.nav = [{"Overview": "index.md"}]
    for section, links in re.findall(r"^\| (\w[^|]*) \| (\[.*) \|$", table, re.MULTILINE):
        config.nav.append({section: re.findall(r"\]\((?:docs/)?([\w-]+\.md)\)", links)})
    config.nav.insert(-1, {"Reference": list(REFERENCES)})
    return config


def on_files(files, config):
    for source, name in TOP_LEVEL_PAGES.items():
        # Source files are not part of the site, so links to them become text.
        text = re.sub(r"\[([^]]*)\]\([\w/]+\.py\)", r"\1", (ROOT / source).read_text())
        files.append(File.generated(config, name, content=text.replace("](docs/", "](")))
    for name in STATIC_FILES:
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))
    for name, format_page in REFERENCES.items():
        files.append(File.generated(config, name, content=format_page()))
    return files


def on_page_markdown(markdown, **_):
    return markdown.replace("](../README.md", "](index.md").replace("](../", "](")
