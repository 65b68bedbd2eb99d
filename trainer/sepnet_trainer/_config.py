"""What a user can set. Each field is a flag of `sepnet train`, a TOML key and a Python argument."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from sepnet._errors import invalid_setting
from sepnet._pareto import PhiValue

MIN_PHI = PhiValue(alpha=0.001, lambda_=0.0)
MAX_PHI = PhiValue(alpha=100.0, lambda_=100.0)
_COMPUTE = "compute"


def _listed(value: object) -> object:
    """One value may stand for a list of one, and `{target: value}` for `["target=value"]`."""
    if isinstance(value, Mapping):
        lists = ((k, v if isinstance(v, list) else [v]) for k, v in value.items())
        return [f"{column}={each}" for column, values in lists for each in values]
    return [value] if isinstance(value, str | int | float) else value


def _flattened(costs: object) -> object:
    """A matrix `{truth: {decision: cost}}` stands for `["truth:decision=cost"]`."""
    if not (isinstance(costs, Mapping) and all(isinstance(r, Mapping) for r in costs.values())):
        return costs
    return {f"{truth}:{key}": cost for truth, row in costs.items() for key, cost in row.items()}


def _with_directions(columns: object) -> object:
    """`{column: "up"}` stands for `["column:up"]`."""
    return [f"{k}:{v}" for k, v in columns.items()] if isinstance(columns, Mapping) else columns


def _with_constants(outcomes: object) -> object:
    """`{"cost": {"small": 1, "large": 5}}` stands for `{"cost": "small:1,large:5"}`."""
    if not isinstance(outcomes, Mapping):
        return outcomes
    return {
        name: ",".join(f"{k}:{v}" for k, v in own.items()) if isinstance(own, Mapping) else own
        for name, own in outcomes.items()
    }


Names = Annotated[list[str], BeforeValidator(_listed)]
# `sepnet train` parses these flags itself, to see the order in which they come.
_Outcomes = Annotated[Names, BeforeValidator(_with_constants), Parameter(parse=False)]


class Schedule(BaseModel):
    """How SEO trains a network."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    seed: int = Field(default=0, ge=0, lt=2**31)
    """One seed gives one result."""
    epochs: int = Field(default=20, ge=1)
    """Rounds of training, each followed by one step of the evolution strategy."""
    learning_rate: float | None = Field(default=None, gt=0)
    """The peak learning rate. Default: 0.01, or 0.0003 for timm and 0.003 for your own network."""
    alpha: float = Field(default=0.5, ge=MIN_PHI.alpha, le=MAX_PHI.alpha)
    """Where SEO starts alpha, the concentration of the training rays."""
    lambda_: float = Field(default=0.01, ge=MIN_PHI.lambda_, le=MAX_PHI.lambda_)
    """Where SEO starts lambda, the weight of the cosine term."""
    fixed_phi: bool = False
    """Keep alpha and lambda as given, without SEO."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the SEPNet trains."""
    reference: str | list[float] | None = None
    """The hypervolume's reference point, such as 0.6,0.25. Default: from a trivial predictor."""
    no_holdout: bool = False
    """Leave even the held-out rows' labels out. Fronts are then the one stored at export."""
    keep_inputs: bool = False
    """Store the held-out rows' inputs in the bundle, where anyone who has it can read them."""
    resume: bool = False
    """Carry on from the checkpoint that an unfinished run left beside the output."""
    force: bool = False
    """Replace the bundle at the output even if the new model cannot meet one of its policies."""

    if not TYPE_CHECKING:  # which would then accept any keyword

        def __init__(self, /, **settings: object) -> None:
            try:
                super().__init__(**settings)
            except ValidationError as invalid:
                raise invalid_setting(invalid, type(self).model_fields) from None


class Config(Schedule):
    """What to learn from a table, and how."""

    target: Names = []
    """A column to predict. Repeatable."""
    fair: Names = []
    """A sensitive column, an intersection such as sex+race, or bands of a number such as
    age:25,60. Repeatable."""
    fairness: Annotated[
        list[Literal["parity", "opportunity", "odds"]], BeforeValidator(_listed)
    ] = ["parity"]
    """The gap to close between groups. Repeatable."""
    fair_target: Names = []
    """The targets that gaps are measured on. Default: those with classes, or else all."""
    fair_input: bool = False
    """Let the model read the sensitive columns."""
    min_group: int = Field(default=1, ge=1)
    """Pool the groups that have fewer rows than this into one."""
    split_errors: Names = []
    """A target whose false positives and negatives, or over- and underestimates, are two
    objectives."""
    score: str | None = None
    """The column of your own model's score, which is kept: only the decision rule is learnt."""
    base: Path | None = None
    """Your own model, which is kept: an .onnx file that gives that score, or a Hugging Face
    classifier of texts or images, by its name or folder."""
    cost: Annotated[Names, BeforeValidator(_flattened)] = []
    """What a decision costs, as KIND=VALUE. KIND is false_positive, false_negative, true_positive,
    true_negative or TRUTH:DECISION. VALUE is a number, a column or 0.1*COLUMN. Repeatable."""
    objective: Names = []
    """One more objective: compute, selection_rate, precision, recall, worst_group_recall,
    false_positive_rate or false_negative_rate. Repeatable."""
    defer: bool = False
    """Let the model pass a row to a person. It adds the objective deferral_rate."""
    reviewer: str | None = None
    """Who decides a deferred row: perfect, an error rate such as 0.05, or the column of their
    decisions. Rates and gaps are then those of model and reviewer together. It implies --defer."""
    monotone: Annotated[Names, BeforeValidator(_with_directions)] = []
    """COL:up or COL:down. Raising the column never lowers, or never raises, the prediction."""
    text: Names = []
    """A column of raw text, such as a ticket or a prompt. Repeatable."""
    text_model: str | None = None
    """A pretrained encoder for the text, by its name on the Hugging Face hub or as a folder.
    Default: word and character features."""
    option: Names = []
    """One of the options to choose among, in place of --target. Repeatable."""
    chosen: str | None = None
    """The column of the option that each row got, in a log with one outcome a row. Its values are
    the options."""
    propensity: str | None = None
    """The column of the chance that each row had of that option. Default: it is estimated."""
    maximize: _Outcomes = []
    """An outcome of the options, as NAME=COLUMN, NAME=PATTERN or NAME=OPTION:VALUE,OPTION:VALUE."""
    minimize: _Outcomes = []
    """The same, for an outcome that is better when lower."""
    outcome_order: Annotated[Names, Parameter(parse=False)] = []
    """The outcomes' names in the ray's order. Default: the order in which they were given."""
    positive: Names = []
    """The positive class, as CLASS or TARGET=CLASS. Default: true or yes, the larger of two
    numbers, or else the rarer class."""
    threshold: Names = []
    """The probability at which a binary target is positive, as P or TARGET=P. Default: 0.5."""
    drop: Names = []
    """A column to leave out. Repeatable."""
    numeric: Names = []
    """A column to read as numbers, whatever is inferred."""
    categorical: Names = []
    """A column to read as categories, whose values are kept apart as written: NA and 3.10 too."""
    missing: Names | None = None
    """A further spelling of "no value", as VALUE or COL=VALUE. Repeatable."""
    boolean: Names = []
    """A column to read as true or false, whatever is inferred."""
    date: Names = []
    """A column to read as dates, whatever is inferred."""
    weight: str | None = None
    """The column of sample weights."""
    split_time: str | None = None
    """Train on the earliest rows by this column, and hold out the latest."""
    split_entity: str | None = None
    """Keep the rows that share a value of this column on one side of every split. Default:
    a column such as customer_id, if its values repeat."""
    independent_rows: bool = False
    """Take the rows to be independent, even copies and those of one entity. Give it only if new
    rows will repeat these as often as they repeat each other."""
    image: str | None = None
    """The column of paths to images, which are then the only input. Default: found by itself."""
    backbone: str | None = None
    """The network for images: lenet, or a pretrained timm model such as efficientnet_b4."""
    image_size: int | None = Field(default=None, ge=16, le=1_024)
    """The side of the square that images are brought to. Default: by their size."""
    batch_size: int | None = Field(default=None, ge=2)
    """Images in each step. Default: up to 128 for lenet and 32 for timm."""

    @property
    def onnx_base(self) -> Path | None:
        is_file = self.base and (self.base.suffix.lower() == ".onnx" or self.base.is_file())
        return self.base if is_file else None

    @property
    def classifier(self) -> str | None:
        """The name or folder of the Hugging Face model that is kept."""
        return self.base.as_posix() if self.base and not self.onnx_base else None

    @property
    def rate_objectives(self) -> list[str]:
        """What --objective names besides compute."""
        return [each for each in self._objectives if each != _COMPUTE]

    @property
    def ladder_flag(self) -> str:
        """What asks for a network to be run as a ladder, in words, if anything does."""
        if self.classifier:
            return "A Hugging Face model as --base"
        return "--objective compute" if self.trades_compute else ""

    @property
    def trades_compute(self) -> bool:
        """A classifier does so unasked, if nothing else is to be traded."""
        has_other = self.fair or self.split_errors or decision_flags(self)
        return _COMPUTE in self._objectives or bool(self.classifier and not has_other)

    @property
    def _objectives(self) -> list[str]:
        return [*dict.fromkeys(part.strip() for each in self.objective for part in each.split(","))]

    @model_validator(mode="before")
    @classmethod
    def _in_the_order_given(cls, settings: Any) -> Any:
        if not isinstance(settings, Mapping) or settings.get("outcome_order"):
            return settings
        given = (_listed(own) for key, own in settings.items() if key in ("maximize", "minimize"))
        entries = [entry for own in given if isinstance(own, list | tuple) for entry in own]
        return {**settings, "outcome_order": [*map(outcome_name, entries)]} if entries else settings


class EarlierConfig(Config):
    """That of a checkpoint from before rows were clustered, whose split must be drawn as it was."""


def outcome_name(entry: object) -> str:
    return str(entry).partition("=")[0].strip()


def decision_flags(config: Config) -> list[str]:
    """Those that were given of the flags under which the ray steers a decision rule."""
    given = {
        "--score": config.score,
        "--base": config.onnx_base,
        "--cost": config.cost,
        "--objective": config.rate_objectives,
        "--defer": config.defer,
        "--reviewer": config.reviewer,
    }
    return [flag for flag, value in given.items() if value]
