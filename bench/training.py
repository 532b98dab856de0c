"""Trains a small transformer and a small CNN for 200 steps, in eager and under Thalweg, from one seed.

Times are medians of whole steps: forward, backward and the optimiser's, which stays in eager.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import torch
from torch import nn

STEPS = 200
WORDS, TOKENS, WIDTH = 256, 64, 128


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Parameter(torch.randn(TOKENS, WIDTH))
        layer = nn.TransformerEncoderLayer(
            WIDTH, 4, 4 * WIDTH, 0.1, "gelu", batch_first=True, norm_first=True
        )
        self.layers = nn.TransformerEncoder(layer, 2, nn.LayerNorm(WIDTH), enable_nested_tensor=False)
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers(self.words(x) + self.places)).flatten(0, 1)


def previous_words() -> tuple[torch.Tensor, torch.Tensor]:
    x = torch.randint(WORDS, (16, TOKENS))
    return x, x.roll(1, 1).flatten()


def cnn() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in ((3, 32), (32, 64), (64, 128)):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.2), nn.Linear(128 * 16, 10))


def noisy_patterns() -> tuple[torch.Tensor, torch.Tensor]:
    patterns = torch.randn(10, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    labels = torch.randint(10, (32,))
    return patterns[labels] * 0.2 + torch.randn(32, 3, 32, 32), labels


TASKS: dict[str, tuple[Callable[[], nn.Module], Callable[[], tuple[torch.Tensor, torch.Tensor]]]] = {
    "transformer": (Transformer, previous_words),
    "cnn": (cnn, noisy_patterns),
}


def train(name: str, contender: str) -> dict[str, list[float]]:
    """`nudged` is eager with its weights moved by one ulp, which shows how far curves drift anyway."""
    make, draw = TASKS[name]
    torch.manual_seed(0)
    model = make()
    if contender == "nudged":
        for each in model.parameters():
            each.data.copy_(each.data.nextafter(torch.tensor(0.0)))
    optimiser = torch.optim.AdamW(model.parameters(), 2e-3)

    def loss_of(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(model(x), y)

    run = (
        torch.compile(loss_of, backend="thalweg", options={"strict": True})
        if contender == "thalweg"
        else loss_of
    )
    record: dict[str, list[float]] = {"losses": [], "times": []}
    for _ in range(STEPS):
        x, y = draw()
        start = time.perf_counter()
        optimiser.zero_grad()
        loss = run(x, y)
        loss.backward()
        optimiser.step()
        record["times"].append(time.perf_counter() - start)
        record["losses"].append(loss.item())
    return record


def in_own_process(name: str, contender: str) -> dict[str, list[float]]:
    with tempfile.NamedTemporaryFile() as file:
        subprocess.run([sys.executable, __file__, name, contender, file.name], check=True)
        return torch.load(file.name)


def main() -> None:
    if len(sys.argv) == 4:
        torch.save(train(*sys.argv[1:3]), sys.argv[3])
        return
    for name in sys.argv[1:] or TASKS:
        eager, nudged, ours = (in_own_process(name, each) for each in ("eager", "nudged", "thalweg"))
        theirs, own = (statistics.median(each["times"]) * 1e3 for each in (eager, ours))
        gaps = [max(abs(a - b) for a, b in zip(eager["losses"], each["losses"])) for each in (ours, nudged)]
        print(
            f"{name}: eager {theirs:.1f} ms, Thalweg {own:.1f} ms, {theirs / own:.2f}x, "
            f"first step {ours['times'][0]:.1f} s; "
            f"loss {eager['losses'][0]:.3f} to {eager['losses'][-1]:.3f}, "
            f"largest gap {gaps[0]:.1e} (nudged {gaps[1]:.1e})"
        )


if __name__ == "__main__":
    main()
