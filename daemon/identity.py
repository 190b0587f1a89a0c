"""What a store was made for. It is fixed at creation, since stored counts mean nothing without it."""

import secrets
from hashlib import blake2s

from msgspec import Struct

from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import Context
from socioscope.daemon.store import Store
from socioscope.models.errors import UserError
from socioscope.models.regions import Regions, load_regions
from socioscope.models.windows import Grid, format_duration

KEY = "identity"
_RETENTION = "retention"
_ORIGINS = ("real", "simulated")


class Identity(Struct):
    window: int
    mix_window: int
    regions: str
    fingerprint: str
    geojson: bytes | None  # a user's own regions, so that the store opens without their file
    unit: str
    hash_key: bytes
    simulated: bool = False
    provisional: bool = False  # a replay is still counting, and will then choose the window


def hash_key(settings: Settings) -> bytes | None:
    return blake2s(settings.hash_key.get_secret_value().encode()).digest() if settings.hash_key else None


def read_identity(store: Store) -> Identity:
    identity = store.get(KEY, Identity)
    if identity is None:
        raise UserError(f"{store.folder} holds no results yet")
    return identity


def open_context(settings: Settings) -> Context:
    """Open existing results with the window and regions that they were made with."""
    store = Store(settings.state)
    identity = read_identity(store)
    return _context(settings, load_regions(identity.regions, identity.geojson), identity, store)


def create_context(
    settings: Settings, window: int, *, simulated: bool = False, provisional: bool = False
) -> Context:
    """Open the store for writing, making it if need be. Settings that contradict it are refused."""
    regions = load_regions(settings.regions)
    store = Store(settings.state, create=True)
    store.check()
    identity = store.get(KEY, Identity)
    if identity is None:
        identity = Identity(
            window,
            settings.mix_seconds(window),
            settings.regions,
            regions.fingerprint,
            regions.document,
            settings.count,
            hash_key(settings) or secrets.token_bytes(32),
            simulated,
            provisional,
        )
        store.put(KEY, identity)
    for name, stored, given in (
        ("window", format_duration(identity.window), format_duration(settings.window or identity.window)),
        (
            "mix window",
            format_duration(identity.mix_window),
            format_duration(settings.mix_window or identity.mix_window),
        ),
        ("count", identity.unit, settings.count),
        ("posts that are", _ORIGINS[identity.simulated], _ORIGINS[simulated]),
    ):
        if stored != given:
            raise _contradicted(store, f"{name} {stored}, not {given}")
    if regions.fingerprint != identity.fingerprint:
        other = "an earlier form of" if settings.regions == identity.regions else f"{identity.regions}, not"
        raise _contradicted(store, f"the regions of {other} {settings.regions}")
    if hash_key(settings) not in (None, identity.hash_key):
        raise _contradicted(store, "another hash_key")
    note_retention(store, settings)
    return _context(settings, regions, identity, store)


def note_retention(store: Store, settings: Settings) -> None:
    store.put(_RETENTION, settings.model_dump(include={"keep_texts"}, exclude_unset=True))


def with_owners_retention(store: Store, settings: Settings) -> Settings:
    """Texts are kept as long as the store's last writer was told to, unless these settings say."""
    if "keep_texts" in settings.model_fields_set:
        return settings
    return settings.model_copy(update=store.get(_RETENTION, dict[str, int]))


def _contradicted(store: Store, made_with: str) -> UserError:
    return UserError(
        f"{store.folder} was made with {made_with}: keep to that, or give --state another folder"
    )


def _context(settings: Settings, regions: Regions, identity: Identity, store: Store) -> Context:
    return Context(settings, regions, Grid(identity.window), Grid(identity.mix_window), store)
