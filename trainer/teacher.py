"""Transformers as teachers: fine-tune one, and have one label posts or describe words."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from moodwire.models.entities import unescape
from moodwire.models.errors import MoodwireError
from moodwire.models.sentiment import CLASSES
from moodwire.trainer.device import DEVICE, half_precision

MAX_TOKENS = 96
FROZEN_LAYERS = 4
_MENTION = re.compile(r"@\w+")
_URL = re.compile(r"https?://\S+")
_STARS = {"1": "negative", "2": "negative", "3": "neutral", "4": "positive", "5": "positive"}


def class_of(name: str) -> int | None:
    """Which of the three classes a teacher's output stands for, going by its name."""
    name = name.casefold()
    if stars := re.fullmatch(r"([1-5]) stars?", name):
        name = _STARS[stars[1]]
    found = [index for index, label in enumerate(CLASSES) if re.search(rf"\b{label[:3]}", name)]
    return found[0] if len(found) == 1 else None


class Teacher:
    """A Hugging Face sequence classifier, by hub name or folder."""

    def __init__(self, name: str, *, untrained: bool = False) -> None:
        """`untrained` puts a fresh three-class head on a plain encoder, for `fine_tune`."""
        head = {"id2label": dict(enumerate(CLASSES))} if untrained else {}
        try:
            self._tokenizer: Any = AutoTokenizer.from_pretrained(name)
            self._model: Any = AutoModelForSequenceClassification.from_pretrained(
                name, use_safetensors=True, dtype=torch.float32, **head
            )
        except (OSError, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise MoodwireError(f"Cannot load the teacher {name}: {reason}") from error
        names = [label for _, label in sorted(self._model.config.id2label.items())]
        classes = [class_of(label) for label in names]
        if None in classes:
            raise MoodwireError(
                f"The teacher {name} calls its outputs {', '.join(names)}, which does not say what "
                "they mean. Name them negative, neutral and positive under id2label in its "
                "config.json, or choose another model."
            )
        self._to_classes = np.eye(len(CLASSES), dtype=np.float32)[np.array(classes)]
        self._model.to(DEVICE).eval()

    def fine_tune(self, texts: Sequence[str], labels: Sequence[int], *, rate: float) -> None:
        """One pass over the examples. The lowest layers stay fixed, which saves a third."""
        encoder = self._model.base_model
        encoder.embeddings.requires_grad_(False)
        encoder.encoder.layer[:FROZEN_LAYERS].requires_grad_(False)
        batches = list(self._batches(texts, 32))
        free = [weights for weights in self._model.parameters() if weights.requires_grad]
        optimizer = torch.optim.AdamW(free, lr=rate, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / 40, 1 - step / len(batches))
        )
        targets = torch.tensor(labels, device=DEVICE)
        # Dropout stays off: a single pass cannot overfit, and drawing its masks is slow on a CPU.
        for index in np.random.default_rng(0).permutation(len(batches)):
            rows, inputs = batches[index]
            with half_precision():
                loss = self._model(**inputs, labels=targets[rows]).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(free, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()

    def save(self, folder: Path) -> None:
        self._tokenizer.save_pretrained(folder)
        self._model.save_pretrained(folder)

    def label(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """The probability of each class, one row a text."""
        probs = np.zeros((len(texts), len(CLASSES)), np.float32)
        with torch.no_grad(), half_precision():
            for rows, inputs in self._batches(texts, 64):
                outputs = self._model(**inputs).logits.float().softmax(-1)
                probs[rows] = outputs.cpu().numpy() @ self._to_classes
        return probs

    def describe(self, words: Sequence[str]) -> NDArray[np.float32]:
        """The mean of the encoder's last layer for each word, read on its own."""
        vectors = np.zeros((len(words), self._model.config.hidden_size), np.float32)
        with torch.no_grad(), half_precision():
            for rows, inputs in self._batches(words, 256):
                states = self._model.base_model(**inputs).last_hidden_state.float()
                mask = inputs["attention_mask"][..., None]
                vectors[rows] = ((states * mask).sum(1) / mask.sum(1)).cpu().numpy()
        return vectors

    def whole_words(self) -> list[str]:
        """The entries of a SentencePiece vocabulary that begin a word, commonest first."""
        pieces = self._tokenizer.get_vocab()
        return [piece[1:] for piece in sorted(pieces, key=pieces.get) if piece.startswith("▁")]

    def _batches(self, texts: Sequence[str], size: int) -> Iterator[tuple[NDArray[np.intp], Any]]:
        """Texts of like length together, so that little time goes on padding."""
        plain = [_URL.sub("http", _MENTION.sub("@user", unescape(text))) for text in texts]
        ids = self._tokenizer(plain, truncation=True, max_length=MAX_TOKENS)["input_ids"]
        order = np.argsort([len(row) for row in ids], kind="stable")
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            padded = self._tokenizer.pad({"input_ids": [ids[r] for r in rows]}, return_tensors="pt")
            yield rows, padded.to(DEVICE)
