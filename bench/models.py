"""Networks for bench/networks.py. Those with a name on the Hugging Face Hub are loaded by it, unmodified."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

TOKENS = 128
DECODED = 32


@dataclass
class Workload:
    model: nn.Module
    inputs: dict[str, torch.Tensor]
    generates: bool = False

    def __call__(self) -> torch.Tensor:
        if self.generates:
            steps = {"min_new_tokens": DECODED, "max_new_tokens": DECODED}
            return self.model.generate(**self.inputs, **steps, do_sample=False, pad_token_id=0)
        result = self.model(**self.inputs)
        return result if isinstance(result, torch.Tensor) else result[0]


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256)) -> None:
        super().__init__()
        self.down = nn.ModuleList(self.block(a, b) for a, b in zip((3, *widths), widths))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * each, each, 2, 2) for each in widths[-2::-1])
        self.up = nn.ModuleList(self.block(2 * each, each) for each in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    @staticmethod
    def block(before: int, after: int) -> nn.Module:
        layers = [
            (nn.Conv2d(each, after, 3, padding=1, bias=False), nn.BatchNorm2d(after), nn.ReLU())
            for each in (before, after)
        ]
        return nn.Sequential(*layers[0], *layers[1])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skipped = []
        for block in self.down[:-1]:
            skipped.append(block(x))
            x = nn.functional.max_pool2d(skipped[-1], 2)
        x = self.down[-1](x)
        for grow, block in zip(self.grow, self.up):
            x = block(torch.cat([skipped.pop(), grow(x)], 1))
        return self.head(x)


def _images(batch: int, side: int = 224) -> torch.Tensor:
    return torch.randn(batch, 3, side, side)


def _words(batch: int, count: int) -> torch.Tensor:
    return torch.randint(1000, 20000, (batch, count))


def _sentences(batch: int, count: int = TOKENS) -> dict[str, torch.Tensor]:
    """All but the first of a batch are padded."""
    lengths = count - torch.arange(batch)[:, None]
    return {"input_ids": _words(batch, count), "attention_mask": (torch.arange(count) < lengths).long()}


def _timm(name: str, pretrained: bool) -> Any:
    import timm

    return timm.create_model(name, pretrained=pretrained)


def _hub(kind: str, name: str) -> Any:
    import transformers

    return getattr(transformers, kind).from_pretrained(name)


MODELS: dict[str, Callable[[int], Workload]] = {
    "resnet18": lambda n: Workload(_timm("hf_hub:timm/resnet18.a1_in1k", True), {"x": _images(n)}),
    "resnet50": lambda n: Workload(
        _hub("AutoModelForImageClassification", "microsoft/resnet-50"), {"pixel_values": _images(n)}
    ),
    "mobilenetv3": lambda n: Workload(_timm("mobilenetv3_large_100", False), {"x": _images(n)}),
    "unet": lambda n: Workload(UNet(), {"x": _images(n, 128)}),
    "vit": lambda n: Workload(
        _hub("AutoModelForImageClassification", "google/vit-base-patch16-224"), {"pixel_values": _images(n)}
    ),
    "distilbert": lambda n: Workload(_hub("AutoModel", "distilbert/distilbert-base-uncased"), _sentences(n)),
    "minilm": lambda n: Workload(_hub("AutoModel", "sentence-transformers/all-MiniLM-L6-v2"), _sentences(n)),
    "distilgpt2": lambda n: Workload(
        _hub("AutoModelForCausalLM", "distilbert/distilgpt2"),
        {"input_ids": _words(n, DECODED), "attention_mask": torch.ones(n, DECODED, dtype=torch.long)},
        generates=True,
    ),
    "t5": lambda n: Workload(
        _hub("AutoModelForSeq2SeqLM", "google-t5/t5-small"),
        _sentences(n) | {"decoder_input_ids": _words(n, DECODED)},
    ),
    "whisper": lambda n: Workload(
        _hub("AutoModelForSpeechSeq2Seq", "openai/whisper-tiny"),
        {"input_features": torch.randn(n, 80, 3000), "decoder_input_ids": _words(n, DECODED)},
    ),
}


def load(name: str, batch: int) -> Workload:
    torch.manual_seed(0)
    workload = MODELS[name](batch)
    workload.model.eval()
    return workload
