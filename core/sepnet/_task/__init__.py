"""What a model predicts and how it is scored: targets, groups, objectives, and bounds on them.

Training and serving both score through `Scorer`, so a figure cannot differ between the two.
"""

from .bounds import (
    DEFAULT_CONFIDENCE,
    Bound,
    Bounds,
    BoundsArguments,
    ConfidenceLike,
    as_policy,
    check_confidence,
    check_keywords,
    check_policy,
    find_policy,
    paced_limits,
    parse_bounds,
)
from .cascade import COMPUTE_PART, CascadeOutputs
from .density_jump import Margins, density_jump
from .estimates import Proportions
from .group_rates import GroupRates, Rate
from .labels import (
    GROUP_JOINER,
    NO_GROUP,
    POOL,
    Bands,
    GroupFormat,
    Grouping,
    LabelledRows,
    Labels,
    Membership,
    find_groups,
)
from .objectives import (
    AUC,
    CHANGED,
    COMPUTE,
    COST,
    DEFERRAL_RATE,
    ERROR,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    FINAL_COST,
    FINAL_ERROR,
    LOG_LOSS,
    MAXIMISED_OUTCOME,
    MINIMISED_OUTCOME,
    NOBODY_SELECTED,
    ODDS_GAP,
    OPPORTUNITY_GAP,
    OVERESTIMATE,
    PARITY_GAP,
    PARITY_RATIO,
    PRECISION,
    RECALL,
    RMSE,
    SELECTION_RATE,
    UNDERESTIMATE,
    USER_SCORE,
    WORST_GROUP_RECALL,
    GapKind,
    ObjectiveKind,
    has_one_label,
    kinds_for,
)
from .outcome import Outcome
from .prices import Prices, is_priced, parse_prices
from .propensity import with_chances
from .rule_values import gains_of
from .scorer import Scorer, default_reference, trivial_scores, unscored_rows
from .selective import follows
from .spelling import capitalised, figure, joined, named, percent, points
from .targets import (
    FACTORS,
    PROPENSITY_PART,
    AnswerTarget,
    ClassTarget,
    Costs,
    DecisionTarget,
    Measure,
    Menu,
    NumericTarget,
    OptionOutcome,
    OptionTarget,
    OutcomeFormat,
    Reviewer,
    Target,
)
from .task import MAX_OBJECTIVES, Metric, ObjectiveSpec, Task, check_objectives
from .undefined import UndefinedMetricError
from .words import (
    CASES,
    among_many,
    amount,
    familiar,
    familiar_axes,
    label,
    labels,
    titles,
    units,
)
