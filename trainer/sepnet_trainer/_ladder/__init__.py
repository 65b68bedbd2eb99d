"""From a trained network to a ladder of cheaper rungs, and the gates that say where rows stop.

A `Source` offers `Step`s: graphs that give features of a row, of which the last is the full model.
`build_ladder` fits a linear probe to each, times them, and keeps those that pay.
"""

from .build import Lessons, build_ladder
from .images import image_source
from .scratch import Committee, scratch_source
from .source import Source
from .texts import text_source
