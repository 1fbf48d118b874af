"""The command that lists and removes seeds."""

import click

from crawlerd.cli.app import Options, command
from crawlerd.cli.jobs import run_job
from crawlerd.cli.output import counted, print_json, print_table, say
from crawlerd.operations.table import ListSeeds


@command("crawlerd seeds --remove https://example.org/", changes_crawl=True)
@click.option(
    "--remove",
    multiple=True,
    metavar="URL",
    help="What only this seed kept in scope leaves; may be repeated.",
)
def seeds(options: Options, remove: tuple[str, ...]) -> None:
    """List the seeds, or remove some. Removing one bans nothing."""
    if not remove:
        with options.client() as client:
            rows = (
                {"url": seed.url, "status": seed.status.value, "moved_to": seed.moved_to}
                for seed in client.pages(ListSeeds(), release=True)
                if seed.is_seed
            )
            print_table(rows, ("url", "status", "moved_to"), options.json)
        return
    from crawlerd.operations.seeds import remove_seeds

    removed = run_job(options, lambda call: remove_seeds(call, remove))
    if options.json:
        print_json({"url": url, "removed": True} for url in removed)
    else:
        say(
            f"Removed {counted(len(removed), 'seed')}. What no other seed keeps in scope has left the queue and search."
        )
