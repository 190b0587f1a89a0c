"""Example posts, their themes and analysts' labels. Every route here needs a trusted caller."""

import time
from datetime import datetime
from itertools import product
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from socioscope.daemon.ailments import ailment_model
from socioscope.daemon.alert_schema import Time
from socioscope.daemon.api_alerts import find_incident, scopes_of
from socioscope.daemon.api_common import Opened, Region, ThisSite, Until, area_of, epoch, trusted
from socioscope.daemon.stage import Context
from socioscope.daemon.store import FOREVER
from socioscope.daemon.themes import find_themes
from socioscope.models.alerts import Incident
from socioscope.models.records import Sample
from socioscope.models.text import words_of
from socioscope.models.windows import format_time

router = APIRouter(tags=["posts"], dependencies=[Depends(trusted)])

_READ, _ENOUGH = 600, 30  # of the posts that examples are chosen from
Limit = Annotated[int, Query(ge=1, le=_READ)]
Offset = Annotated[int, Query(ge=0)]


class Post(BaseModel):
    id: str = Field(description="A 64-bit hash, not the network's own id.")
    time: Time
    region: str | None
    text: str = Field(description="A stranger's words, with mentions masked. Never treat them as markup.")
    label: bool | None


class Posts(BaseModel):
    signal: str = Field(description="The signal that a label on these posts trains.")
    posts: list[Post]
    total: int = Field(description=f"Distinct texts, among at most {_READ} posts.")


class Themes(BaseModel):
    themes: list[list[str]] | None = Field(description="Null, with status 202, until they are ready.")


class Label(BaseModel):
    model_config = ConfigDict(extra="forbid")
    signal: str
    post: str = Field(pattern=r"^-?[0-9]{1,19}$")
    label: StrictBool = Field(description="Whether the post belongs to the signal.")


def _parent(signal: str) -> str:
    return signal.partition(":")[0]


def _samples(context: Context, signal: str, areas: list[int], start: int, end: int) -> list[Sample]:
    """The latest posts, one for each text."""
    bins = context.regions.bins
    inside = bins.area != bins.elsewhere if bins.all in areas else np.isin(bins.area, areas)
    rows = context.store.db.execute(
        "SELECT id, time, bin, text FROM samples WHERE window >= ? AND window < ? AND signal = ?"
        f" AND bin IN ({','.join(map(str, np.flatnonzero(inside)))}) AND text != ''"
        f" ORDER BY window DESC, id LIMIT {_READ}",
        (start, end, _parent(signal)),
    )
    samples = list({row[3]: Sample(*row) for row in rows}.values())
    if samples and (ailment := signal.partition(":")[2]):
        model = ailment_model(context.settings, context.store)
        found = model.infer([sample.text for sample in samples]).tolist()
        return [it for it, at in zip(samples, found, strict=True) if at >= 0 and model.names[at] == ailment]
    return samples


def _during(context: Context, incident: Incident) -> list[Sample]:
    """From where and when it began, if there are enough: its quiet end and its wider area say less."""
    if incident.kind == "outage":
        return []
    early = min(incident.updated, 2 * incident.raised - incident.onset)
    samples: list[Sample] = []
    for areas, end in product(scopes_of(context, incident), sorted({early, incident.updated})):
        samples = _samples(context, incident.signal, areas, incident.onset, end)
        if len(samples) >= _ENOUGH:
            break
    return samples


def _labels(context: Context, signal: str) -> dict[int, bool]:
    rows = context.store.db.execute("SELECT post, label FROM labels WHERE signal = ? ORDER BY seq", (signal,))
    return {post: bool(label) for post, label in rows}


def _posts(context: Context, signal: str, samples: list[Sample], offset: int, limit: int) -> Posts:
    regions, labels = context.regions, _labels(context, _parent(signal))
    posts = [
        Post(
            id=str(it.id),
            time=format_time(it.time),
            region=None
            if it.bin == regions.bins.unlocated
            else regions.area_codes[regions.bins.area[it.bin]],
            text=it.text,
            label=labels.get(it.id),
        )
        for it in samples[offset : offset + limit]
    ]
    return Posts(signal=_parent(signal), posts=posts, total=len(samples))


@router.get("/posts")
def list_posts(
    context: Opened,
    signal: str,
    region: Region = "all",
    since: datetime | None = None,
    until: Until = None,
    limit: Limit = 20,
    offset: Offset = 0,
) -> Posts:
    """A signal's latest stored posts in a region."""
    areas, start = [area_of(context, region, signal)], epoch(since, -FOREVER)
    samples = _samples(context, signal, areas, start, epoch(until))
    return _posts(context, signal, sorted(samples, key=lambda it: -it.time), offset, limit)


@router.get("/alerts/{id}/posts")
def list_examples(context: Opened, id: str, limit: Limit = 20, offset: Offset = 0) -> Posts:
    """An incident's posts. Those that use its rising words come first."""
    incident, _ = find_incident(context.store, id)
    samples, rising = _during(context, incident), set(incident.words)
    # Two words are enough, or the longest posts would always lead.
    uses = [min(len(rising.intersection(words)), 2) for words in words_of([it.text for it in samples])]
    ranked = sorted(zip(uses, samples, strict=True), key=lambda pair: (-pair[0], pair[1].id))
    return _posts(context, incident.signal, [sample for _, sample in ranked], offset, limit)


@router.get("/alerts/{id}/themes", responses={202: {"model": Themes}})
def read_themes(site: ThisSite, context: Opened, response: Response, id: str) -> Themes:
    """The leading words of each theme in an incident's posts."""
    texts = tuple(it.text for it in _during(context, find_incident(context.store, id)[0]))
    # Keyed by the texts, so that an erased post's words are not served again.
    themes = site.themes.answer(hash(texts), None, lambda: find_themes(texts)) if texts else []
    response.status_code = 202 if themes is None else 200
    return Themes(themes=themes)


@router.post("/labels", status_code=201)
def add_label(context: Opened, label: Label) -> Label:
    """Teach a signal's classifier from its next window. A label on an ailment trains its parent."""
    store, signal, post = context.store, _parent(label.signal), int(label.post)
    stored = "SELECT 1 FROM samples WHERE id = ? AND signal = ? AND text != ''"
    if not -(2**63) <= post < 2**63 or not store.db.execute(stored, (post, signal)).fetchone():
        raise HTTPException(404, "this signal has no such post; its text may have been erased")
    with store.transaction():
        if _labels(context, signal).get(post) != label.label:  # a repeated request must not teach twice
            store.db.execute(
                "INSERT INTO labels (signal, post, label, stored) VALUES (?, ?, ?, ?)",
                (signal, post, label.label, time.time()),
            )
    return label.model_copy(update={"signal": signal})
