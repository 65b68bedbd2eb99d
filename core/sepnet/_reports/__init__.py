"""Documents as people read them: plots, pages, spreadsheets, terminal tables and progress."""

from .escapes import binary_stdout, escape_streams, plain, printable
from .formats import AUDIT_FORMATS, FRONT_FORMATS, delimited, delimited_columns
from .overview import best_points, print_overview
from .progress import Progress, ProgressBar, now_and_then
from .shown import as_html, plot, shown
from .style import FONT_SIZE, drawing, saved
from .terminal import (
    console,
    print_audit,
    print_checks,
    print_drift,
    print_front,
    print_point,
    print_selection,
    print_table,
    print_warnings,
)
