"""The design that speed is measured against: Tesseract, then ViT-L/14 in torch float32."""

import io
from collections.abc import Callable

import open_clip
import pytesseract
import torch
from PIL import Image

from memewarden.config.recipe import load_recipe
from memewarden.models.hub import download

# Read before a Judge is loaded, which lowers it.
TORCH_THREADS = torch.get_num_threads()


def plain_design(device: torch.device) -> Callable[[bytes], object]:
    """OCR and the paper's two encoders, with nothing tuned. Its classifier's time is left out."""
    name = f"local-dir:{download(load_recipe('paper-harmeme').clip)}"
    model, _, preprocess = open_clip.create_model_and_transforms(name, device=device)
    tokenize = open_clip.get_tokenizer(name)

    @torch.no_grad()
    def judge(data: bytes) -> object:
        ours = torch.get_num_threads()
        torch.set_num_threads(TORCH_THREADS)
        picture = Image.open(io.BytesIO(data)).convert("RGB")
        tokens = tokenize([pytesseract.image_to_string(picture)])
        image = model.eval().encode_image(preprocess(picture)[None].to(device))
        features = (image * model.encode_text(tokens.to(device))).cpu()
        torch.set_num_threads(ours)
        return features

    return judge
