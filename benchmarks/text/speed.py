"""What a routing decision costs, beside an Adult prediction and beside its bare parts."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from benchmarks.datasets import EXAMPLE
from benchmarks.report import print_header, print_row
from benchmarks.serving.rig import adult_bodies, sepnet_serve, started, with_rays
from benchmarks.serving.suite import CONNECTIONS
from benchmarks.text.data import ENCODERS, read_log
from sepnet._inputs.ngrams import ngram_ids

_WORDS = 50
_PROMPTS = 200
_TRAINING_ROWS = 2_000
_SETTLE_SECONDS = 1


def text_speed(*, rounds: int = 9) -> None:
    """Routers between two models, on one core. Each request holds a prompt of 50 words."""
    log = read_log("mmlu")
    log = log._replace(fitted=log.fitted[:_TRAINING_ROWS])
    words = (prompt.split() for prompt in log.scored.prompt)
    prompts = [" ".join(each[:_WORDS]) for each in words if len(each) >= _WORDS][:_PROMPTS]
    with TemporaryDirectory() as folder, ExitStack() as stack:
        rigs = {"Adult": stack.enter_context(started(sepnet_serve(EXAMPLE), adult_bodies()))}
        bare = {}
        for index, (title, text_model) in enumerate(ENCODERS.items()):
            out = Path(folder, str(index))
            log.fit(out, holds_out=True, text_model=text_model)
            bodies = with_rays([{"prompt": each} for each in prompts])
            rigs[title] = stack.enter_context(started(sepnet_serve(out), bodies))
            bare[title] = _bare(out)
        runs = {name: [] for name in rigs}
        for _, name in product(range(rounds), rigs):
            lone = rigs[name].load(1, seconds=1)["median"]
            rate = rigs[name].load(CONNECTIONS, seconds=3)["rate"]
            time.sleep(_SETTLE_SECONDS)
            runs[name].append([lone, rate, _milliseconds(bare.get(name), prompts[:50])])
    columns = ("Lone, ms", "Over Adult's", "Requests a second", "Bare, ms", "Rate over the bare")
    print_header(f"Text, medians of {rounds} rounds", "Model", *columns)
    for name, own in runs.items():
        lone, rate, alone = np.transpose(own)
        relative = lone / np.array(runs["Adult"])[:, 0]
        figures = np.median([lone, relative, rate, alone, rate * alone / 1e3], axis=1)
        cells = map(format, figures, (".2f", ".2f", ",.0f", ".2f", ".2f"))
        print_row(name, *(cell.replace("nan", "") for cell in cells))


def _bare(bundle: Path) -> Callable[[str], object]:
    """The tokenizer and the two graphs, with no request, check or answer."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    text, head = (
        onnxruntime.InferenceSession(bundle / name, options, ["CPUExecutionProvider"])
        for name in ("sepnet.base.onnx", "model.onnx")
    )
    stored = bundle / "sepnet.encoder.tokenizer.json"
    tokenizer = Tokenizer.from_file(str(stored)) if stored.exists() else None
    condition = dict.fromkeys(("ray", "phi"), np.full((1, 2), 0.5, np.float32))

    def decide(prompt: str) -> object:
        ids = np.array([tokenizer.encode(prompt).ids if tokenizer else ngram_ids(prompt)], np.int64)
        (scores,) = text.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})
        return head.run(None, {"features": scores, **condition})

    return decide


def _milliseconds(decide: Callable[[str], object] | None, prompts: Sequence[str]) -> float:
    if decide is None:
        return np.nan
    start = time.perf_counter()
    for prompt in prompts:
        decide(prompt)
    return 1e3 * (time.perf_counter() - start) / len(prompts)
