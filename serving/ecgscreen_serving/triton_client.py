"""Scores ECGs on Triton, and tells an outage from an input that cannot be scored."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import aclosing
from functools import cache

import grpc
import numpy as np

from ecgscreen.ecg import Samples
from ecgscreen.signal.normalise import SAMPLES
from ecgscreen_serving.card import Card
from ecgscreen_serving.scoring import mortality_input
from ecgscreen_serving.triton_link import Link
from ecgscreen_serving.triton_link import TritonServer as TritonServer

SHADOW_TIMEOUT_S = 15
MORTALITY_TIMEOUT_S, MORTALITY_REST_S = 2, 60
# These can be the input's fault. INVALID_ARGUMENT can also mean an unknown model.
_MAYBE_THE_INPUT = {grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.INTERNAL}
# Of the addresses that Triton's name has: each in turn, or one at random.
_IN_TURN: dict[str, object] = {"round_robin": {}}
_ONE = {"pick_first": {"shuffleAddressList": True}}


class TritonUnavailableError(Exception):
    """Try again later."""


def _unavailable(card: Card, error: grpc.RpcError) -> TritonUnavailableError:
    """Without the server's words, which could quote an input."""
    refused = re.search(
        "certificate.verify.failed|verification check failed", error.details() or "", re.I
    )
    cause = "its certificate is refused; check --triton-ca and its name" if refused else None
    return TritonUnavailableError(f"{card.name}: {cause or error.code()}")


def _needed(cards: Sequence[Card]) -> Sequence[Card]:
    """A shadow model's outage must not stop alerts. With no live model, there are none to stop."""
    screening = [card for card in cards if not card.is_mortality] or cards
    return [card for card in screening if card.status == "live"] or screening


class TritonScorer:
    def __init__(self, server: TritonServer, cards: Sequence[Card]) -> None:
        self._server, self._link = server, Link(server, _IN_TURN)
        self.cards = cards
        self._resting_until = 0.0

    async def close(self) -> None:
        await self._link.aclose()

    async def check_ready(self) -> None:
        await self._check(self.cards)

    async def try_out(self) -> None:
        """Unlike a readiness check, it runs each model."""
        await self.check_ready()
        await self.score(np.zeros((1, 12, SAMPLES), np.float32))

    async def change_to(self, cards: Sequence[Card]) -> None:
        """From the next batch on. Raises, and changes nothing, unless Triton can answer."""
        await self._check(cards)
        self.cards = cards

    async def _check(self, cards: Sequence[Card]) -> None:
        for card in _needed(cards):
            try:
                ready = await self._link.is_ready(card)
            except grpc.RpcError as error:
                raise _unavailable(card, error) from None
            if not ready:
                raise TritonUnavailableError(f"{card.name} is not loaded")

    async def score(self, microvolts: Samples) -> dict[Card, Samples | None]:
        """NaN for an ECG that a working model refuses. None if a model not needed is away."""
        cards, resting, late = self.cards, time.monotonic() < self._resting_until, []
        measured = cache(
            lambda: asyncio.create_task(asyncio.to_thread(mortality_input, microvolts))
        )

        async def column(card: Card) -> Samples | None:
            needed = card in _needed(cards)
            if card.is_mortality and resting and not needed:
                return None
            batch = await measured() if card.is_mortality else microvolts
            if needed:
                return await self._score(card, batch)
            timeout_s = MORTALITY_TIMEOUT_S if card.is_mortality else SHADOW_TIMEOUT_S
            try:
                return await asyncio.wait_for(self._score(card, batch), timeout_s)
            except TimeoutError:
                late.append(card)
            except TritonUnavailableError:
                pass
            return None

        columns = await asyncio.gather(*map(column, cards))
        if any(card.is_mortality for card in late):
            # Or a mortality model that hangs would delay every batch of alerts.
            self._resting_until = time.monotonic() + MORTALITY_REST_S
        return dict(zip(cards, columns, strict=True))

    async def _score(self, card: Card, batch: Samples) -> Samples:
        if not len(batch):
            return np.empty(0, np.float32)
        if (scores := await _infer(self._link, card, batch)) is not None:
            return scores
        # On one server, or a sound server's answer would vouch for a broken one's refusal.
        async with aclosing(Link(self._server, _ONE)) as one:
            return np.concatenate([await _judged(one, card, ecg[None]) for ecg in batch])


async def _judged(link: Link, card: Card, batch: Samples) -> Samples:
    """One ECG's score, or NaN if a working model refuses it."""
    if (scores := await _infer(link, card, batch)) is not None:
        return scores
    if await _infer(link, card, np.zeros_like(batch)) is None:
        raise TritonUnavailableError(f"{card.name} fails on every input")
    # Asked again, because the model may have recovered since.
    scores = await _infer(link, card, batch)
    return np.full(1, np.nan, np.float32) if scores is None else scores


async def _infer(link: Link, card: Card, batch: Samples) -> Samples | None:
    try:
        scores = await link.scores(card, batch)
    except grpc.RpcError as error:
        if error.code() in _MAYBE_THE_INPUT:
            return None
        raise _unavailable(card, error) from None
    if scores is None or scores.shape != (len(batch), 1):
        raise TritonUnavailableError(f"{card.name} answers without scores")
    return scores[:, 0]
