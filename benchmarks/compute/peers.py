"""The full model in ONNX Runtime alone, with its transformer optimisations, and its int8 copy.

They prepare their inputs, but parse no request and write no answer.
"""

import base64
import io
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from PIL import Image
from tokenizers import Tokenizer

Records = Sequence[dict[str, str]]
Peer = Callable[[Records], object]
"""It runs the model on one request's records."""

PRECISIONS = ("float32", "int8")
_TEXT_INPUTS = ("input_ids", "attention_mask")
_BATCH_SIZES = (1, 4, 8, 16, 32)


def text_peers(name: str, folder: Path, sample: Records, *, is_classifier: bool) -> dict[str, Peer]:
    """Each takes the batch size that suits it best."""
    export_text_model(name, folder, is_classifier=is_classifier)
    runners = {title: text_runner(folder, title) for title in PRECISIONS}
    return {
        title: min((partial(run, size) for size in _BATCH_SIZES), key=partial(seconds, sample))
        for title, run in runners.items()
    }


def export_text_model(name: str, folder: Path, *, is_classifier: bool) -> None:
    """Write its tokenizer, and a graph for each of the `PRECISIONS`."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    kind = (
        transformers.AutoModelForSequenceClassification if is_classifier else transformers.AutoModel
    )
    model = kind.from_pretrained(name, attn_implementation="eager").eval()
    example = tokenizer(["One text.", "And a longer one."], padding=True, return_tensors="pt")
    inputs = {name: example[name] for name in _TEXT_INPUTS}
    path = _optimised(model, inputs, {0: "batch", 1: "tokens"}, folder, "bert")
    quantize_dynamic(path, folder / "int8.onnx", extra_options={"DefaultTensorType": 1})
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))


def text_runner(folder: Path, precision: str) -> Callable[[int, Records], None]:
    """It sorts the texts by length, and runs them in batches of a size."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    session = _session(folder / f"{precision}.onnx")

    def run(size: int, records: Records) -> None:
        encoded = tokenizer.encode_batch_fast([each["text"] for each in records])
        texts = sorted((each.ids for each in encoded), key=len)
        for start in range(0, len(texts), size):
            batch = texts[start : start + size]
            feeds = np.zeros((2, len(batch), len(batch[-1])), np.int64)
            for row, ids in enumerate(batch):
                feeds[0, row, : len(ids)], feeds[1, row, : len(ids)] = ids, 1
            session.run(None, dict(zip(_TEXT_INPUTS, feeds, strict=True)))

    return run


def image_peers(name: str, folder: Path, sample: Records) -> dict[str, Peer]:
    import timm

    model = timm.create_model(name, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    inputs = {"pixels": torch.zeros(2, *model.pretrained_cfg["input_size"])}
    family = "vit" if name.startswith("vit") else None
    session = _session(_optimised(model, inputs, {0: "batch"}, folder, family))

    def run(size: int, records: Records) -> None:
        files = (io.BytesIO(base64.b64decode(each["image"])) for each in records)
        images = np.stack([transform(Image.open(each).convert("RGB")) for each in files])
        for start in range(0, len(images), size):
            session.run(None, {"pixels": images[start : start + size]})

    return {"float32": min((partial(run, size) for size in (1, 8)), key=partial(seconds, sample))}


def seconds(records: Records, peer: Peer) -> float:
    """The processor time that a peer takes."""
    start = time.process_time()
    peer(records)
    return time.process_time() - start


class _FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        output = self.model(*inputs)
        return output if isinstance(output, torch.Tensor) else output[0]


def _optimised(
    model: torch.nn.Module, inputs: dict, axes: dict[int, str], folder: Path, family: str | None
) -> Path:
    """The optimiser's patterns are those of torch's older exporter."""
    path = folder / "float32.onnx"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _FirstOutput(model).eval(),
            (*inputs.values(),),
            path,
            input_names=[*inputs],
            dynamic_axes=dict.fromkeys(inputs, axes),
            opset_version=17,
            dynamo=False,
        )
    if family:
        optimised = optimize_model(str(path), family, *_heads_and_width(model), opt_level=0)
        fused = {k: n for k, n in optimised.get_fused_operator_statistics().items() if n}
        print(f"The peer's fused operators: {fused}")
        optimised.save_model_to_file(str(path))
    return path


def _heads_and_width(model: Any) -> tuple[int, int]:
    if hasattr(model, "config"):
        return model.config.num_attention_heads, model.config.hidden_size
    return model.blocks[0].attn.num_heads, model.embed_dim


def _session(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
