"""Small Hugging Face models, saved as those from the hub would be, and what transformers gives."""

import numpy as np
import torch
import transformers
from tests.text.samples import FILLER, TOPIC_WORDS, TOPICS, tickets

WORDS = ["[CLS]", "[PAD]", "[UNK]", "[SEP]", "[MASK]", "aye", *FILLER, *TOPIC_WORDS]
SIZES = {"hidden_size": 64, "intermediate_size": 256, "num_attention_heads": 2}


def text_classifier(folder, family="bert", classes=(*TOPICS,), steps=0, **settings):
    """With `steps`, it is trained to sort tickets."""
    tokenizer = transformers.BertTokenizer({word: at for at, word in enumerate(WORDS)})
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(WORDS),
        pad_token_id=1,
        num_hidden_layers=3,
        max_position_embeddings=40,
        id2label=dict(enumerate(classes)),
        **({"initializer_range": 0.02 if steps else 0.2} | SIZES | settings),
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    for step in range(steps):
        rows = tickets(32, seed=100 + step)
        labels = torch.tensor([*map(classes.index, rows.team)])
        inputs = tokenizer([*rows.body], padding=True, return_tensors="pt")
        optimiser.zero_grad()
        model(**inputs, labels=labels).loss.backward()
        optimiser.step()
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return folder


@torch.no_grad()
def probabilities_in_transformers(folder, texts, most_tokens=40):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval()
    given = tokenizer(
        [*texts], padding=True, truncation=True, max_length=most_tokens, return_tensors="pt"
    )
    logits = model(input_ids=given.input_ids, attention_mask=given.attention_mask).logits
    return logits.softmax(dim=1).numpy()


def probabilities(frame, target="label"):
    return np.stack(frame[f"{target}.probabilities"])
