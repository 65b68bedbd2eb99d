"""The saved runs as a Markdown page with plots, beside the paper's figures."""
