"""Commands that run the engine: crawl, run, demo and bench."""

from dataclasses import replace

import click

from crawlerd.cli.app import PATH, Options, command
from crawlerd.cli.commands.control import SEED_HELP
from crawlerd.store.layout import MAX_SHARDS

_seeds_argument = click.argument("seeds", type=PATH, nargs=-1, metavar="[SEED...]", help=SEED_HELP)
_shards_option = click.option(
    "--shards",
    type=click.IntRange(min=1, max=MAX_SHARDS),
    metavar="N",
    help="Spread the hosts over this many engines, on Ray.",
)
_ray_option = click.option(
    "--ray", metavar="ADDRESS", help="The HOST:PORT of a Ray cluster for them [default: this machine]."
)


@command("crawlerd crawl https://example.org/ --max-pages 100", changes_crawl=True)
@_seeds_argument
@click.option(
    "--max-pages", type=click.IntRange(min=1), metavar="N", help="Stop after this many page requests."
)
@click.option(
    "--depth", type=click.IntRange(min=1), metavar="N", help="Sets scoring.depth.max; seeds are at 1."
)
@click.option("--delay", type=click.FloatRange(min=0), metavar="S", help="Sets fetch.delay_s.")
@_shards_option
@_ray_option
def crawl(
    options: Options,
    seeds: tuple[str, ...],
    max_pages: int | None,
    depth: int | None,
    delay: float | None,
    shards: int | None,
    ray: str | None,
) -> None:
    """Visit once each URL that is due or is found, then end. Run it again to go on."""
    from crawlerd.api import daemons
    from crawlerd.cli import foreground

    given = {"scoring.depth.max": depth, "fetch.delay_s": delay}
    overrides = options.source.overrides + tuple(
        f"{key}={value}" for key, value in given.items() if value is not None
    )
    source = replace(options.source, overrides=overrides)
    if depth and "depth" not in (chain := source.load().scoring.chain):
        source = replace(source, overrides=(*overrides, f"scoring.chain={[*chain, 'depth']}"))
    foreground.run(
        foreground.crawl(source, list(seeds), max_pages, options.json, daemons.Spread(shards, ray))
    )


@command("crawlerd run --config /etc/crawlerd/crawlerd.toml", changes_crawl=True)
@_seeds_argument
@_shards_option
@_ray_option
def run(options: Options, seeds: tuple[str, ...], shards: int | None, ray: str | None) -> None:
    """The daemon: crawl for ever, and fetch pages again as they fall due."""
    from crawlerd.api import daemons
    from crawlerd.cli import foreground

    foreground.run(foreground.serve(options.source, list(seeds), daemons.Spread(shards, ray)))


@command("crawlerd demo")
def demo(options: Options) -> None:
    """Serve Python's reference pages on loopback, crawl them and search them. --dir is ./demo-crawl."""
    from crawlerd.cli import foreground
    from crawlerd.cli.demo import run_demo

    foreground.run(run_demo(options))


@command("crawlerd bench --set parse.workers=4")
@click.option(
    "--pages", type=click.IntRange(min=1, max=10**5), default=4000, metavar="N", help="About how many."
)
def bench(options: Options, pages: int) -> None:
    """Measure what this machine can do, on a generated site. It uses the disk of --dir, and leaves nothing."""
    from crawlerd.cli import foreground
    from crawlerd.cli.bench import run_bench

    foreground.run(run_bench(options, pages))
