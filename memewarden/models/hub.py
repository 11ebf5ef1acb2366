"""Fetch pinned pretrained models from Hugging Face, and keep what is made of them."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from tokenizers import Tokenizer

from memewarden.config.pretrained import Pretrained
from memewarden.errors import ModelUnavailable

# Configuration, vocabularies and safetensors: nothing that would be unpickled.
FILES = ["*.json", "*.txt", "*model.safetensors"]


def download(model: Pretrained) -> Path:
    """Return the model's folder, downloading it with a progress bar the first time."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    fetch = partial(snapshot_download, model.repo, revision=model.revision, allow_patterns=FILES)
    with suppress(FileNotFoundError):  # A whole copy needs no network, and draws no bar.
        return Path(fetch(local_files_only=True))
    try:
        return Path(fetch())
    except OSError as error:
        raise ModelUnavailable(f"Cannot download {model.repo}: {error}") from error


def load_tokenizer(model: Pretrained) -> Tokenizer:
    """Return the model's tokenizer, set neither to pad nor to truncate."""
    tokenizer = Tokenizer.from_file(str(download(model) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield where to write a file that then moves to `path`, so that nobody finds half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        draft.replace(path)
