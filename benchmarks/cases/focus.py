"""How many pages on one topic a crawl finds: Similarity against breadth-first.

Every crawl starts from the same few on-topic front pages, and those count as found. The gold file is
new text on the topic, and is no page of the web. Links have no anchor text.
"""

import json
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.fixtures.arenas import generated
from benchmarks.fixtures.topics import Language, draw_topics
from benchmarks.fixtures.web_graph import draw_hosts, draw_web
from benchmarks.harness import report
from benchmarks.harness.curves import BASELINE, BEST, plot_curves
from benchmarks.harness.trials import Pace, Trial, final_ratio, median_trial, run_trial

_TARGET = 2.0
_BUDGET_SHARE = 0.1
_DENSITY = "similarity, by density"
_CHAINS = {
    "similarity": ("similarity",),
    _DENSITY: ("similarity",),
    "opic, depth, similarity": ("opic", "depth", "similarity"),
    BASELINE: ("depth",),
}
_OWN_SETTINGS = {_DENSITY: ["scoring.similarity.measure=density"]}
_TOPIC = 0
_SEEDS = 3
_GOLD_PAGES = 5


def _crawl_web(pages: int, seed: int, paces: Sequence[Pace]) -> tuple[dict[str, float], dict[Pace, Trial]]:
    random = np.random.default_rng(seed)
    hosts = draw_hosts(pages, random)
    topics, language = draw_topics(hosts, random), Language(random)
    web = draw_web(hosts, random, topics)
    seeds = random.permutation(web.front_pages[topics[web.front_pages] == _TOPIC])[:_SEEDS].tolist()
    texts = [language.text(topic) for topic in topics]
    with generated(web, seeds, texts) as (arena, places), tempfile.NamedTemporaryFile("w") as gold:
        print(*(language.text(_TOPIC) for _ in range(_GOLD_PAGES)), file=gold, flush=True)
        on_topic = {places[page] for page in np.flatnonzero(topics == _TOPIC)}
        values = {page: float(page in on_topic) for page in arena.pages}
        settings = [f"scoring.similarity.gold_file={json.dumps(gold.name)}"]
        trials = {
            pace: run_trial(arena, values, _BUDGET_SHARE, pace, _CHAINS, settings, _OWN_SETTINGS)
            for pace in paces
        }
    sources, targets = web.links.nonzero()
    facts = {
        "reachable_pages": len(values),
        "on_topic_pages": sum(values.values()),
        "same_topic_link_share": float(np.mean(topics[sources] == topics[targets])),
    }
    return web.describe() | facts, trials


def run(pages: int, seeds: Sequence[int], paces: Sequence[Pace]) -> list[Path]:
    webs = []
    trials: dict[Pace, list[Trial]] = defaultdict(list)
    for seed in seeds:
        facts, by_pace = _crawl_web(pages, seed, paces)
        webs.append(facts)
        for pace, trial in by_pace.items():
            trials[pace].append(trial)
    print(f"On-topic pages found in {_BUDGET_SHARE:.0%} of the pages, and their ratio to {BASELINE}")
    rows = [row for pace in paces for row in _summarise(pace, trials[pace])]
    totals = [facts["on_topic_pages"] for facts in webs]
    panels = {str(pace): median_trial([*map(_as_shares, trials[pace], totals)]) for pace in paces}
    title = f"How soon a crawl finds one topic in a generated web of {pages:,} pages (median of {len(seeds)} webs)"
    results = {"seeds": list(seeds), "chains": _CHAINS, "target": _TARGET, "budget_share": _BUDGET_SHARE}
    return [
        report.write_json("focus", results | {"webs": webs, "results": rows}),
        plot_curves("focus", title, [panels], _BUDGET_SHARE, "On-topic pages found, of all"),
    ]


def _as_shares(trial: Trial, total: float) -> Trial:
    return {label: [found / total for found in curve] for label, curve in trial.items()}


def _summarise(pace: Pace, trials: list[Trial]) -> list[dict[str, Any]]:
    """Prints lines of the table, and returns them for the JSON."""
    rows = []
    for label, curve in median_trial(trials).items():
        row: dict[str, Any] = {"pace": str(pace), "chain": label, "found": curve[-1]}
        verdict = ""
        if label not in (BEST, BASELINE):
            ratio = final_ratio(trials, label, BASELINE)
            row |= {"over_baseline": ratio, "met": ratio["median"] >= _TARGET}
            verdict = f"  {ratio['median']:.2f} ({ratio['least']:.2f} to {ratio['most']:.2f})"
            verdict += "" if row["met"] else f", below {_TARGET:g}"
        print(f"{pace!s:24}{label:25}{curve[-1]:5.0f}{verdict}")
        rows.append(row | {"runs": [trial[label] for trial in trials]})
    return rows
