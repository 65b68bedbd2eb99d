"""Which rows depend on one another: copies, near-copies, and the rows of one entity.

Such rows form a cluster. A cluster stays on one side of every split, and is one draw for a
confidence. `copies`, `near_copies` and `kept` each describe one search, and how it rules out rows
that agree by chance. docs/rows.md says what none of them can find.
"""

from .agreement import Outcomes
from .clusters import count_shared, find_clusters, kept_within, merged
from .entities import entity_keys, entity_names, names_entity, values_in
from .keys import Key, as_key
from .phrases import repeat_by_chance
from .sketches import Sketched, sketches_of
from .trained import TrainedRows, fingerprints
from .traits import Traits, thumbnails
