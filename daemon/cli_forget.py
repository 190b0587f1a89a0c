"""`socioscope forget`."""

import click

from socioscope.daemon.configuration import Configuration, with_configuration


@click.command()
@click.option("--author", "authors", multiple=True, help="An author's id as the source gives it. Repeatable.")
@click.option("--post", "posts", multiple=True, help="A post's id. Repeatable.")
@with_configuration("state")
def command(configuration: Configuration, authors: tuple[str, ...], posts: tuple[str, ...]) -> None:
    """Erase the stored texts of authors or posts, and keep them from being stored again.

    The counts stay, since they name nobody. It is safe while the daemon runs.
    """
    if not authors and not posts:
        raise click.UsageError("give --author or --post")
    from socioscope.daemon.identity import read_identity
    from socioscope.daemon.samples import erase_authors, erase_posts
    from socioscope.daemon.store import FOREVER, Store
    from socioscope.models.counter import hash_names

    with Store(configuration.load().state) as store:
        spellings = {form for name in authors for form in (name, name.removeprefix("@").casefold())}
        with store.transaction():
            erased = erase_authors(store, hash_names(read_identity(store).hash_key, spellings).tolist())
            erased += erase_posts(store, hash_names(b"", posts).tolist(), FOREVER)
        cleared = store.clear_log(attempts=60)
    click.echo(
        f"Erased {erased:,} stored text{'s' * (erased != 1)}. None of theirs will be stored from now on."
    )
    if authors and not erased:
        click.echo("Where the source has both, an author goes by their id and not their handle.")
    if not cleared:
        raise click.ClickException(
            "a long reader keeps old pages in the store's log: run this again to clear it"
        )
