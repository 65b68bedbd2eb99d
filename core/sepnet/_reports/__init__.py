"""Documents as people read them: plots, pages, spreadsheets, terminal tables and progress."""

from .escapes import binary_stdout, escape_streams, plain, printable
from .formats import AUDIT_FORMATS, FRONT_FORMATS, delimited, delimited_columns
from .shown import as_html, plot, shown
from .style import FONT_SIZE, drawing, saved
from .terminal import (
    Progress,
    console,
    now_and_then,
    print_audit,
    print_checks,
    print_drift,
    print_front,
    print_point,
    print_selection,
    print_table,
    print_warnings,
    track,
)
