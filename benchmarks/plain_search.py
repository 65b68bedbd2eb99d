"""The ranking's baseline: recursive, with the same pruning, and a poset as one integer."""

from collections import Counter
from collections.abc import Iterator

from sepnet.ranking import Ranking


def plain_search(result: Ranking) -> tuple[int, list[float]]:
    """The number of ufg sets among the problems' orders, and the depth of each problem."""
    size = len(result["methods"])
    at = {name: index for index, name in enumerate(result["methods"])}
    observed = [
        sum(1 << at[a] * size + at[b] for a, b in each["edges"]) for each in result["problems"]
    ]
    shares = {poset: count / len(observed) for poset, count in Counter(observed).items()}
    posets = list(shares)
    row, column = (1 << size) - 1, sum(1 << index * size for index in range(size))

    def has_witness(poset: int, upper: int, has: list[int], lacks: list[int]) -> bool:
        unserved = (
            own for own, gap in zip(has, lacks, strict=True) if not own & poset | gap & ~poset
        )
        options = min(unserved, key=int.bit_count, default=None)
        if options is None:
            return True
        while options:
            a, b = divmod(options.bit_length() - 1, size)
            options ^= 1 << a * size + b
            grown = poset | (poset >> a & column | 1 << a * size) * (
                poset >> b * size & row | 1 << b
            )
            if not grown & ~upper and has_witness(grown, upper, has, lacks):
                return True
        return False

    def extend(
        start: int, lower: int, upper: int, has: list[int], lacks: list[int], weight: float
    ) -> Iterator[tuple[int, int, float]]:
        for index in range(start, len(posets)):
            new = posets[index]
            owns = [own & ~new for own in has] + [new & ~upper]
            gaps = [gap & new for gap in lacks] + [lower & ~new]
            if all(map(int.__or__, owns, gaps)):
                bounds, product = (lower & new, upper | new), weight * shares[new]
                if has and has_witness(*bounds, owns, gaps):
                    yield *bounds, product
                yield from extend(index + 1, *bounds, owns, gaps, product)

    sets = list(extend(0, -1, 0, [], [], 1))
    total = sum(weight for _, _, weight in sets)
    holding = {
        poset: sum(w for lower, upper, w in sets if not lower & ~poset and not poset & ~upper)
        for poset in posets
    }
    return len(sets), [holding[poset] / total for poset in observed]
