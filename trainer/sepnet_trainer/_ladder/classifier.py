"""A user's Hugging Face classifier, which is kept as it is."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from sepnet._errors import InputError, first_sentence, listing, quote, require_extra
from .._base_models import check_size


@contextmanager
def fetching(name: str) -> Iterator[Any]:
    """transformers, for a block that gets some part of the model."""
    require_extra("A Hugging Face model as --base", "train-text", ["transformers"])
    import transformers

    transformers.utils.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    try:
        yield transformers
    except Exception as fault:  # the hub, the disk and transformers share no narrower base
        raise InputError(
            f"Cannot get the classifier {quote(name)}. --base takes an .onnx file, or a Hugging "
            "Face classifier by its name or folder: one of texts with --text, and one of images "
            f"with a column of their paths. transformers says: {first_sentence(fault)}."
        ) from None


def load_classifier(name: str, auto_class: str) -> tuple[Any, list[str]]:
    """The model, and its classes in the order of its logits."""
    with fetching(name) as transformers:
        model, report = getattr(transformers, auto_class).from_pretrained(
            name,
            dtype=torch.float32,
            attn_implementation="eager",
            trust_remote_code=False,
            output_loading_info=True,
        )
    check_size(name, model)
    config = model.config
    if missing := sorted(report["missing_keys"]):  # transformers fills them with random numbers
        raise InputError(
            f"{quote(name)} is no classifier: it lacks {listing(missing, most=2)}. To learn one on "
            "an encoder, give --target, and name the model with --text-model or --backbone."
        )
    if config.num_labels < 2 or config.problem_type not in (None, "single_label_classification"):
        raise InputError(f"{quote(name)} gives a number or several labels, and not one class.")
    names = [str(config.id2label[at]) for at in range(config.num_labels)]
    counts = Counter(names)  # ImageNet has two classes called crane
    return model.eval(), [f"{n} ({at})" if counts[n] > 1 else n for at, n in enumerate(names)]
