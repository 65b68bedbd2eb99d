"""The toy input, as the trainer sees it: a column that is called `words`."""

from tests.extension.words_encoder import WordsEncoder
from torch import nn

from sepnet_trainer._backbones import Backbone
from sepnet_trainer._dataset import assign_roles
from sepnet_trainer._modalities.end_to_end import EndToEnd, Recipe
from sepnet_trainer._split import Subset, split_table

WIDTH = 8


class BagOfWords(nn.Embedding):
    def forward(self, ids):
        return super().forward(ids).sum(dim=1)


def prepare_words(table, config, given, reporter):
    if "words" not in table.names:
        return None
    caps = {Subset.VALIDATION: 500, Subset.HOLDOUT: 2_000}
    split = split_table(table, assign_roles(table, config), config, given, caps)
    vocabulary = sorted(set(" ".join(split.tables[Subset.TRAINING].column("words")).split()))
    encoder = WordsEncoder(name="words", files={"vocabulary": " ".join(vocabulary).encode()})

    def build(widths):
        trunk = BagOfWords(1 + len(vocabulary), WIDTH, padding_idx=0)
        return Backbone(trunk, nn.Sequential(nn.Linear(WIDTH, WIDTH)), ["0"], WIDTH, widths)

    recipe = Recipe(build, batch=128, learning_rate=0.03, ragged=["ids"])
    return EndToEnd(split, encoder, recipe, {"words": "a bag of words"}, reporter)
