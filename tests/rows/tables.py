"""Made-up tables as people keep them. `truth` names each row's entity, and `y` is its label."""

import numpy as np
import pandas as pd


def _orders(rng, sizes, **kept):
    """Three columns belong to the order. Much of the label is the customer's own luck."""
    entity = np.repeat(np.arange(len(sizes)), sizes)
    rows = len(entity)
    frame = pd.DataFrame({name: draw(len(sizes))[entity] for name, draw in kept.items()})
    frame["amount"] = rng.lognormal(3, 1, rows).round(2)
    frame["items"] = rng.integers(1, 9, rows)
    frame["channel"] = rng.choice(["web", "app", "shop"], rows)
    logit = (frame.age - 45) / 15 + frame["items"] / 8 + 3 * rng.normal(size=len(sizes))[entity]
    is_yes = logit + 0.5 * rng.logistic(size=rows) > 0
    return frame.assign(y=np.where(is_yes, "yes", "no"), truth=entity + 1)


def _attributes(rng, *names):
    draws = {
        "age": lambda count: rng.integers(18, 80, count),
        "salary": lambda count: rng.lognormal(10.5, 0.5, count).round(),
        "band": lambda count: rng.lognormal(10.5, 0.5, count).round(-3),
        "height": lambda count: rng.normal(170, 10, count).round(),
        "tenure": lambda count: rng.integers(20, size=count),
        "region": lambda count: rng.choice([*"NESWCX"], count),
        "plan": lambda count: rng.choice(["free", "plus", "pro"], count),
    }
    return {name: draws[name] for name in ("age", *names)}


def skewed(rng, rows):
    """Most customers order once, and a few forty times."""
    sizes = rng.zipf(1.8, rows // 4).clip(max=40)
    return _orders(rng, sizes, **_attributes(rng, "salary", "region"))


def regulars(rng, rows):
    """One customer in ten comes twenty times, and no column of theirs is fine."""
    sizes = np.where(rng.random(rows // 3) < 0.1, 20, 1)
    return _orders(rng, sizes, **_attributes(rng, "tenure", "region", "plan"))


def pairs(rng, rows):
    sizes = rng.integers(1, 3, rows * 2 // 3)
    return _orders(rng, sizes, **_attributes(rng, "band", "region", "plan"))


def ageing(rng, rows):
    """Age and salary creep up from visit to visit."""
    kept = _attributes(rng, "salary", "height", "region", "plan")
    frame = _orders(rng, np.full(rows // 5, 5), **kept)
    visit = frame.groupby("truth").cumcount()
    rise = rng.normal(1.03, 0.02, len(frame)) ** visit
    return frame.assign(age=frame.age + visit // 2, salary=(frame.salary * rise).round())


def movers(rng, rows):
    """A customer's favourite shop is theirs in two visits of three."""
    kept = _attributes(rng, "band", "height", "region")
    kept["shop"] = lambda count: rng.integers(40, size=count)
    frame = _orders(rng, rng.integers(1, 8, rows // 4), **kept)
    is_elsewhere = rng.random(len(frame)) < 1 / 3
    shop = frame.shop.mask(is_elsewhere, rng.integers(40, size=len(frame)))
    return frame.assign(shop="s" + shop.astype(str))


def forgetful(rng, rows):
    """The salary is missing from one row in seven."""
    kept = _attributes(rng, "salary", "height", "region", "plan")
    frame = _orders(rng, rng.integers(1, 8, rows // 4), **kept)
    return frame.assign(salary=frame.salary.mask(rng.random(len(frame)) < 1 / 7))


def regulars_only(rng, rows):
    """Eighty customers, who come often."""
    return _orders(rng, np.full(80, rows // 80), **_attributes(rng, "salary", "region"))


def _labelled(rng, frame, logit):
    is_yes = logit + rng.logistic(size=len(frame)) > 0
    return frame.assign(y=np.where(is_yes, "yes", "no"), truth=frame.index + 1)


def bodies(rng, rows):
    """The body mass index follows from the height and the weight."""
    height = rng.normal(170, 9, rows).round()
    weight = (height - 95 + rng.normal(0, 12, rows)).round()
    frame = pd.DataFrame({"height": height, "weight": weight, "age": rng.integers(18, 80, rows)})
    frame["bmi"] = (weight / (height / 100) ** 2).round(1)
    return _labelled(rng, frame, (frame.bmi - 26) / 2)


def invoices(rng, rows):
    frame = pd.DataFrame(
        {"price": rng.integers(5, 90, rows), "quantity": rng.integers(1, 25, rows)}
    )
    frame["total"] = frame.price * frame.quantity
    frame["with_tax"] = (1.2 * frame.total).round(2)
    frame["hour"] = rng.integers(24, size=rows)
    return _labelled(rng, frame, np.log(frame.total) * 3 - 18)


def catalogue(rng, rows):
    """A product has its brand and price, and a city its state."""
    product, city = rng.integers(60, size=rows), rng.integers(40, size=rows)
    names = {"product": product, "brand": product // 5, "city": city, "state": city // 4}
    frame = pd.DataFrame({name: [f"{name}{c}" for c in codes] for name, codes in names.items()})
    frame["price"] = rng.lognormal(3, 1, 60).round(2)[product]
    frame["basket"] = rng.lognormal(3, 1, rows).round(2)
    return _labelled(rng, frame, 2 * rng.normal(size=60)[product] + rng.normal(size=40)[city])


def careers(rng, rows):
    """Coarse columns that go together, and a label that they all but fix."""
    age, school = rng.integers(20, 65, rows), rng.integers(8, 20, rows)
    frame = pd.DataFrame({"age": age, "school": school})
    frame["experience"] = (age - school - 6 - rng.poisson(2, rows)).clip(min=0)
    frame["grade"] = (frame.experience / 6 + rng.normal(0, 0.7, rows)).round()
    frame["hours"] = np.where(rng.random(rows) < 0.6, 40, rng.integers(10, 60, rows))
    return _labelled(rng, frame, 2 * (frame.grade + school / 2 - 10))


def mortgages(rng, rows):
    """Half of the applicants ask for a round share of the price, and are approved more often."""
    is_round = rng.random(rows) < 0.5
    share = np.where(is_round, 5 * rng.integers(4, 21, rows), rng.uniform(20, 100, rows).round(3))
    frame = pd.DataFrame({"share": share, "income": rng.lognormal(4, 0.5, rows).round()})
    return _labelled(rng, frame, 6 * is_round - 3)


WITH_ENTITIES = [skewed, regulars, pairs, ageing, movers, forgetful, regulars_only]
ORDINARY = [bodies, invoices, catalogue, careers, mortgages]
