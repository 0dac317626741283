"""A MkDocs hook that puts the pages at the project's root into the site, beside those that they link to."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
PAGES = ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")


def on_files(files, config):
    for page in PAGES:
        text = (ROOT / page).read_text("utf-8")
        files.append(File.generated(config, page, content=text.replace("](docs/", "](")))


def on_page_markdown(markdown, **context):
    return markdown.replace("](../CONTRIBUTING.md", "](CONTRIBUTING.md")
