"""Plots of what a crawl has gained as it goes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.harness.report import OUT

BEST, BASELINE = "best possible", "breadth-first"
_STYLES = {BEST: ("#333333", ":"), BASELINE: ("#8e99a4", "-")}
_ACCENTS = ("#1f6fb2", "#2e8b57", "#d9822b")

Panel = Mapping[str, Sequence[float]]  # For each label, shares at even steps from 0 to the budget.


def plot_curves(
    name: str, title: str, rows: Sequence[Mapping[str, Panel]], budget_share: float, y_label: str
) -> Path:
    """A grid, with one panel for each heading in each row. All panels have the same labels."""
    from matplotlib.figure import Figure  # Slow to import.
    from matplotlib.ticker import MultipleLocator, PercentFormatter

    columns = max(map(len, rows))
    figure = Figure(figsize=(max(3.1 * columns, 10), 1.2 + 2.6 * len(rows)), layout="constrained")
    figure.suptitle(title, fontsize=11)
    grid = figure.subplots(len(rows), columns, sharex=True, sharey=True, squeeze=False)
    for all_axes, row in zip(grid, rows, strict=True):
        all_axes[0].set_ylabel(y_label, fontsize=9)
        for axes, (heading, panel) in zip(all_axes, row.items(), strict=True):
            accents = iter(_ACCENTS)
            for label, shares in panel.items():
                colour, dashes = _STYLES.get(label) or (next(accents), "-")
                spent = [budget_share * step / (len(shares) - 1) for step in range(len(shares))]
                axes.plot(spent, shares, dashes, color=colour, label=label, linewidth=1.7)
            axes.set_title(heading, loc="left", fontsize=9.5)
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="y", color="#e8ebee")
            axes.tick_params(labelsize=9)
    for axes in grid[-1]:
        axes.set_xlabel("Pages fetched, of all", fontsize=9)
    first = grid[0][0]
    first.set(xlim=(0, budget_share), ylim=(0, None))
    first.xaxis.set_major_locator(MultipleLocator(budget_share / 5))
    first.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    first.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(*first.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    OUT.mkdir(exist_ok=True)
    path = OUT / f"{name}.png"
    figure.savefig(path, dpi=150)
    return path
