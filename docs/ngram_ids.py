"""The ids that a frozen text model takes, from a row's cells in the order of `--text`.

`ngram_ids` is for the default features, and needs only Python. `token_ids` is for a pretrained
encoder.
"""

import re
import unicodedata
from bisect import bisect_left
from itertools import accumulate, pairwise
from zlib import crc32

PADDING = " \t\n\r\v\f\0\x1a\xa0\u202f\u2009\u3000\u200b\ufeff"


def ngram_ids(*cells):
    parts = unicodedata.normalize("NFKC", "\n".join(trimmed(cells))).casefold().split()
    if not parts:
        return []
    spaced = f" {' '.join(parts)} "
    words = [crc32(word.encode()) for word in re.findall(r"\w+", spaced)]
    hashes = words + [31 * first + second for first, second in pairwise(words)]
    for start in range(len(spaced)):
        run = 0
        for character in spaced[start : start + 4]:
            run = (run + ord(character)) * 2_654_435_761
            hashes.append(run)
    return sorted({each % 2**32 >> 12 for each in hashes})


def token_ids(tokenizer, *cells, limit, prompt=""):
    """`tokenizer` is `tokenizers.Tokenizer.from_file("BUNDLE/sepnet.encoder.tokenizer.json")`."""
    cells = trimmed(cells)
    tokenizer.no_truncation()
    encoding = tokenizer.encode(prompt + "\n".join(cells))
    starts = list(accumulate((len(cell) + 1 for cell in cells[:-1]), initial=len(prompt)))
    # The first list is for the prompt and the special tokens, which are always kept.
    positions = [[] for _ in range(1 + len(starts))]
    for position, (_, end) in enumerate(encoding.offsets):
        positions[bisect_left(starts, end)].append(position)
    kept = [positions[0], *within(limit - len(positions[0]), positions[1:])]
    ids = encoding.ids
    return [ids[position] for position in sorted(each for part in kept for each in part)]


def trimmed(cells):
    cells = [cell.strip(PADDING) for cell in cells]
    return within(10_000, [cell for cell in cells if cell])


def within(limit, parts):
    """Each part gets the largest equal share that fits. A longer one loses its middle."""
    share = limit
    while sum(min(len(part), share) for part in parts) > limit:
        share -= 1
    end = share // 2
    return [
        part if len(part) <= share else part[: share - end] + part[len(part) - end :]
        for part in parts
    ]
