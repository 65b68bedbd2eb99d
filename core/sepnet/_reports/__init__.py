"""Documents as people read them: plots, spreadsheets and terminal tables."""
