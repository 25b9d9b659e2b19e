"""The association tests, one module or package per method. They open no file."""
