"""Made-up tickets and logs, whose truth is known."""

import runpy

import numpy as np
import pandas as pd
from tests.samples import ROOT

MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
RECIPE = runpy.run_path(str(ROOT / "docs" / "ngram_ids.py"))
TOPICS = {
    "billing": ["invoice", "refund", "charged", "payment", "receipt"],
    "login": ["password", "locked", "username", "verify", "reset"],
    "shipping": ["parcel", "courier", "delayed", "tracking", "address"],
}
TOPIC_WORDS = [word for words in TOPICS.values() for word in words]
FILLER = ["please", "help", "my", "the", "today", "again", "thanks", "hello", "problem", "with"]
COSTS = {"small": 0.2, "medium": 1.0, "large": 5.0}
ROUTING = {"option": [*COSTS], "maximize": "quality={option}_score", "minimize": {"cost": COSTS}}
# By option: the chance of a right answer to a prompt of each topic. Each topic has its own need.
SKILLS = {"small": [0.9, 0.2, 0.1], "medium": [0.9, 0.9, 0.2], "large": [0.9, 0.9, 0.9]}


def parts(answer, target, part):
    return np.array([each[target][part] for each in answer["predictions"]])


def tickets(count, seed=0):
    """A tenth name no topic. `urgent` follows the topic and `waited`, and `region` the filler."""
    rng = np.random.default_rng(seed)
    teams = rng.choice([*TOPICS], count)
    regions = rng.choice(["north", "south"], count)

    def body(team, region):
        own = rng.choice(TOPICS[team], 2 * (rng.random() > 0.1))
        words = [*own, *rng.choice(FILLER, rng.integers(3, 12)), "aye" * int(region == "north")]
        return " ".join(rng.permutation(words))

    waited = rng.normal(size=count).round(2)
    logits = 3 * (teams == "login") + 2 * waited + 1.5 * (regions == "north") - 2
    urgent = np.where(rng.logistic(size=count) < logits, "yes", "no")
    columns = {"team": teams, "waited": waited, "region": regions, "urgent": urgent}
    return pd.DataFrame({"body": [*map(body, teams, regions)], **columns})


def mmlu_log(table, seed=0):
    """The log of a router that went by a prompt's length nine times in ten."""
    is_favourite = np.random.default_rng(seed).random(len(table)) < 0.9
    is_small = (table.prompt.str.len() < 300) == is_favourite
    return table[["prompt"]].assign(
        model=np.where(is_small, "mixtral", "gpt-4"),
        p=np.where(is_favourite, 0.9, 0.1),
        ok=np.where(is_small, table.mixtral, table["gpt-4"]),
    )


def logs(count, seed=0):
    rows = tickets(count, seed)[["body", "team"]].rename(columns={"body": "prompt"})
    topics = rows.team.map({team: index for index, team in enumerate(TOPICS)}).to_numpy()
    rng = np.random.default_rng(seed)
    for option, skills in SKILLS.items():
        rows[f"{option}_score"] = rng.random(count) < np.array(skills)[topics]
    return rows
