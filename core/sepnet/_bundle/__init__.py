"""The bundle: the files that training writes and everything else reads. See docs/bundle.md.

`model.onnx` takes `ray` as `[batch, objectives]`, `phi` as `[batch, 2]`, and the data: a table's
`features`, an image network's `pixels`, or a user's own tensors. The features are one number for
each column, then the dates' calendar features, then the scores of the base graph or of every rung.
"""

from .baseline import Baseline, Summary, tally
from .bundle import (
    Bundle,
    Where,
    amended,
    copy_bundle,
    editing_bundle,
    new_bundle,
    previous_bundle,
    read_bundle,
    replacing_bundle,
    rewrite_manifest,
    rewrite_versions,
    storage_of,
    stored_manifest,
    swap_bundle,
    verified,
    with_holdout,
)
from .folder import is_bundle_file
from .holdout import MAX_HOLDOUT_ROWS, Holdout, dump_holdout, parse_holdout
from .manifest import (
    Certificate,
    Epoch,
    FilmSite,
    Manifest,
    Provenance,
    TrainingScores,
    explained_front,
)
from .storage import FINGERPRINTS, GRAPH, HOLDOUT, MANIFEST, Storage, score_file
