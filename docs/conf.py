"""The site that ``make docs`` builds: these pages, and a reference from the docstrings."""

import pmemb

project, release = "pmemb", pmemb.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False

myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 3

default_role = "py:obj"  # `name` in a docstring links to that name
autodoc_typehints = "none"  # the docstrings give the types
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_use_rtype = False
