"""The ids that a frozen text model takes, from a row's cells in the order of `--text`.

`ngram_ids` is for the default features, and needs only Python. `token_ids` is for a pretrained
encoder.
"""

import re
import unicodedata
from bisect import bisect_left
from itertools import accumulate, chain, pairwise
from zlib import crc32

PADDING = " \t\n\r\v\f\0\x1a\xa0\u202f\u2009\u3000\u200b\ufeff"
COLUMN = 2**20  # each column's ids start this much higher than those of the one before


def ngram_ids(*cells):
    return [n * COLUMN + each for n, cell in enumerate(trimmed(cells)) for each in hashed(cell)]


def hashed(text):
    parts = unicodedata.normalize("NFKC", text).casefold().split()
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
    encoding = tokenizer.encode(prompt + "\n".join(cell for cell in cells if cell))
    starts = list(accumulate((len(cell) + bool(cell) for cell in cells), initial=len(prompt)))
    fixed, by_cell = [], [[] for _ in cells]
    for position, (token, (_, end)) in enumerate(zip(encoding.ids, encoding.offsets, strict=True)):
        column = bisect_left(starts[:-1], end) - 1
        if column < 0:  # the prompt and the special tokens are always kept
            fixed.append((position, token))
        else:
            by_cell[column].append((position, column * COLUMN + token))
    kept = chain(fixed, *within(limit - len(fixed), by_cell))
    return [token for _, token in sorted(kept)]


def trimmed(cells):
    return within(10_000, [cell.strip(PADDING) for cell in cells])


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
