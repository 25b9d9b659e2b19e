# The navigation is the README's table of pages. See manual/hooks.py.
site_name: cnvstat
strict: true
use_directory_urls: false
hooks: [manual/hooks.py]
theme:
  name: readthedocs
  # The highlighter would be loaded from another site.
  highlightjs: false
markdown_extensions: [toc: {permalink: true}]
validation:
  omitted_files: warn
  anchors: warn
