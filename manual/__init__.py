"""The generated pages and the navigation of the manual's site, which `make docs` builds."""
