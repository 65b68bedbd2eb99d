"""Raw text beside a table's columns: its features, and a linear model on them."""

from .fitter import TextFitter
