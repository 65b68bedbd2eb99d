"""The peers: each predicts every option's quality and cost, and picks by `quality - w cost`."""

from collections.abc import Iterator

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from transformers import AutoModel, AutoTokenizer

from benchmarks.harness import RAYS
from benchmarks.text.data import MINI_LM, Log

PENALTIES = [0.3, 1, 3, 10, 30, 100]
_NEIGHBOURS = 40
_BATCH = 16


def peer_choices(log: Log) -> Iterator[tuple[str, list[np.ndarray]]]:
    """Each peer's name, and its option for each test row at `RAYS` values of w."""
    fitted = log.fitted.dropna()
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(fitted.prompt)
    tf_idf = [words.transform(rows.prompt) for rows in (fitted, log.scored)]
    embedded = [_embed([*rows.prompt]) for rows in (fitted, log.scored)]
    ridge = GridSearchCV(
        Ridge(),
        {"alpha": PENALTIES},
        scoring="neg_mean_squared_error",
        cv=KFold(shuffle=True, random_state=0),
    )
    outcomes = np.moveaxis(log.outcomes(fitted), 2, 0)
    for name, model, (known, new) in (
        ("Ridge on tf-idf", ridge, tf_idf),
        ("Ridge on MiniLM", ridge, embedded),
        ("40 neighbours on MiniLM", KNeighborsRegressor(_NEIGHBOURS), embedded),
    ):
        yield name, sweep(*(model.fit(known, each).predict(new) for each in outcomes))


def sweep(quality: np.ndarray, cost: np.ndarray) -> list[np.ndarray]:
    """The values of w are those that spread the predicted cost most evenly. No label is read."""
    weights = np.append(0, np.geomspace(1e-3, 1e4, 500)) / np.ptp(cost.mean(axis=0))
    choices = np.array([(quality - w * cost).argmax(axis=1) for w in weights])
    spent = cost[np.arange(len(cost)), choices].mean(axis=1)
    budgets = np.linspace(spent.min(), spent.max(), RAYS)
    return [choices[np.abs(spent - budget).argmin()] for budget in budgets]


@torch.no_grad()
def _embed(texts: list[str]) -> np.ndarray:
    """As its model card says: the mean over the first 256 tokens, with a length of 1."""
    tokenizer = AutoTokenizer.from_pretrained(MINI_LM)
    model = AutoModel.from_pretrained(MINI_LM)
    order = np.argsort([*map(len, texts)])
    parts = []
    for rows in np.array_split(order, len(texts) // _BATCH):
        batch = [texts[row] for row in rows]
        tokens = tokenizer(
            batch, padding=True, truncation=True, max_length=256, return_tensors="pt"
        )
        states = model(**tokens).last_hidden_state * tokens["attention_mask"][:, :, None]
        parts.append(torch.nn.functional.normalize(states.sum(dim=1)))
    return torch.cat(parts).numpy()[np.argsort(order)]
