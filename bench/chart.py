"""Draws docs/performance.svg from the table of NPBench results in docs/performance.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"


def main() -> None:
    section = (DOCS / "performance.md").read_text().split("## NPBench")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (\w+) \|.*?\| ([\d.]+)x \|", section, re.MULTILINE)
    ratios = dict(sorted(((name, float(ratio)) for name, ratio in rows), key=lambda row: -row[1]))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "thalweg", "font.size": 8})
    figure, axes = plt.subplots(figsize=(10, 3.6), layout="constrained")
    axes.bar(list(ratios), [ratio - 1 for ratio in ratios.values()], bottom=1, color="#2b6f9e")
    axes.set(yscale="log", ylabel="Best peer's time / Thalweg's", xlim=(-1, len(ratios)))
    ticks = [tick for tick in (0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256) if tick <= max(ratios.values())]
    axes.set_yticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.minorticks_off()
    axes.tick_params("x", rotation=90)
    axes.grid(axis="y", alpha=0.3)
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
