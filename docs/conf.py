"""The site, which `python scripts/bootstrap.py docs` builds. The headings and links of index.md make its sidebar."""

import re

from docutils import nodes

from napari_mtcryo import __version__

project, release = "napari-mtcryo", __version__
extensions = ["myst_parser"]
myst_heading_anchors = 3
smartquotes = False  # they would turn an option's two hyphens into a dash
highlight_language = "text"
html_theme = "furo"
html_title = project
html_static_path, html_css_files = ["_static"], ["site.css"]
html_show_copyright = html_copy_source = html_use_index = False


def add_sidebar(_app, page, source):
    if page == "index":
        for heading, text in re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", source[0], re.MULTILINE):
            pages = "\n".join(re.findall(r"\]\((\S+)\.md\)", text))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {heading}\n\n{pages}\n```\n"


def link_pictures(_app, tree):
    for picture in tree.findall(nodes.image):
        picture["width"] = "100%"  # Sphinx links a scaled picture to the full one


def setup(app):
    app.connect("doctree-read", link_pictures)
    app.connect("source-read", add_sidebar)
