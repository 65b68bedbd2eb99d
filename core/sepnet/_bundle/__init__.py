"""The bundle: the folder that training writes and everything else reads. See docs/bundle.md."""

from .baseline import Baseline, Summary, tally
from .bundle import (
    GRAPH,
    HOLDOUT,
    Bundle,
    check_destination,
    check_swappable,
    copy_bundle,
    editing_bundle,
    is_bundle,
    is_bundle_file,
    publish_bundle,
    read_bundle,
    rewrite_manifest,
    score_file,
    swap_bundle,
    with_holdout,
)
from .holdout import MAX_HOLDOUT_ROWS, parse_holdout
from .manifest import Epoch, FilmSite, Manifest, Pilot, Provenance, corrected_front
