"""Fit targeted patterns to all years, and again without each.

Curves and classes are fitted to predictions for years that the regression has not seen, as new weather will be.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from etesian.methods import UnfitInput
from etesian.methods.classify.kmeans import check_size, cluster, lloyd
from etesian.methods.classify.models import adjusted_rand
from etesian.methods.numerics.nearest import in_registers
from etesian.methods.numerics.parallel import ordered_map, slices
from etesian.methods.targeted import views
from etesian.methods.targeted.model import Targeted
from etesian.methods.targeted.ridge import Exact, Problem, Weights, gaussian_kernel, ridge
from etesian.methods.targeted.sites import Curve, SiteLines, chance_from, margin_scores
from etesian.methods.targeted.views import Block, Choice

MAX_SAMPLES, SEARCHED, CLUSTERED = 20_000, 1200, 5000
"""The most steps that train the regression, that choose its settings, and that the starts of k-means see."""
MOST_FOLDS = 12
"""More years are dealt into so many groups."""
POWER = 0.75
"""Below 1 it evens out the noise of small and large probabilities, and keeps rare classes from shrinking to days."""
SOFTNESS = 3
"""Membership falls by a factor e over this many mean squared distances to the centres."""
MOST_MEMBERS = 400
"""Of a class, that give its chances."""


class Record(NamedTuple):
    """Each has a row for every step."""

    samples: np.ndarray
    joined: np.ndarray
    dates: np.ndarray
    years: np.ndarray
    margin: np.ndarray
    """Steps × sites: how far beyond its threshold each value lies."""
    event: np.ndarray


class Fold(NamedTuple):
    model: Targeted
    curve: Curve
    scores: np.ndarray
    """Of all steps, each from a fit that has not seen its year either."""
    on_dates: np.ndarray
    members: list[np.ndarray]
    """For each class, the scores of some of its training steps, on the mean date."""

    def of_circulation(self, dates: np.ndarray) -> np.ndarray:
        return self.scores - dates @ self.on_dates

    def class_log_odds(self, lines: SiteLines) -> np.ndarray:
        """Classes × sites, of the mean of the members' chances. `lines` are in errors."""
        loadings, level = self.curve.lines(lines)
        chances = np.array([chance_from(scores @ loadings + level).mean(axis=0) for scores in self.members])
        return logit(chances.clip(1e-7, 1 - 1e-7)).astype(np.float32)


class Regression:
    """With one choice of settings."""

    def __init__(self, trainer: Trainer, choice: Choice, blocks: Sequence[Block]) -> None:
        self.record, self.groups, self.count = trainer.record, trainer.groups, trainer.count
        self.projection, self.points = trainer.view(choice, blocks)
        problem = trainer.problem(self.points, trainer.rows)
        self.ridge, self._fits = ridge(problem, choice.penalty * trainer.each_day), dict[frozenset, Weights]()

    def without(self, groups: Collection[int]) -> Weights:
        if (key := frozenset(groups)) not in self._fits:
            self._fits[key] = self.ridge.without(key)
        return self._fits[key]

    def held_out(self, left_out: Sequence[Collection[int]], steps: np.ndarray) -> np.ndarray:
        """Sets × steps × scores, from fits without each set of groups and without the step's own."""
        needed = dict.fromkeys(frozenset([*groups, own]) for groups in left_out for own in range(self.count))
        list(ordered_map(self.without, needed))
        scores = np.empty((len(left_out), len(steps), self.without([0]).on_dates.shape[1]), np.float32)

        def predict(group: int) -> None:
            places = np.flatnonzero(self.groups[steps] == group)
            fits = Weights(*map(np.hstack, zip(*(self.without([*groups, group]) for groups in left_out), strict=True)))
            for rows in (places[part] for part in slices(len(places), 4096)):
                kernel = gaussian_kernel(self.points[steps[rows]], self.ridge.landmarks)
                predicted = fits.predict(kernel, self.record.dates[steps[rows]])
                scores[:, rows] = predicted.reshape(len(rows), len(left_out), -1).swapaxes(0, 1)

        list(ordered_map(predict, range(self.count)))
        return scores


class Trainer:
    def __init__(self, record: Record, blocks: Sequence[Block], reach: int = 0, steps_a_day: float = 1) -> None:
        known = np.flatnonzero(~np.isnan(record.margin).all(axis=1))
        # At random, since an even stride could fall in step with the hour of the day.
        self.shuffled = np.random.default_rng(0).permutation(known)[:MAX_SAMPLES]
        self.rows = np.sort(self.shuffled)
        varies = np.fmax.reduce(record.margin[self.rows]) > np.fmin.reduce(record.margin[self.rows])
        self.margin, self.event = record.margin[self.rows][:, varies], record.event[self.rows][:, varies]
        if not self.event.any():
            raise UnfitInput("the features' steps hold no event to aim at; ease the threshold, or add years")
        check_size(self.margin, 12)
        self.record, self.blocks, self.reach = record, blocks, reach
        # Steps of one day say nearly the same, and together must not outweigh the penalty.
        self.each_day = max(1, steps_a_day * len(self.rows) / len(known))
        self.groups = np.unique(record.years, return_inverse=True)[1] % MOST_FOLDS
        self.count = int(self.groups.max()) + 1
        self.mean = record.samples[self.rows].mean(axis=0, dtype=float)
        self.mean_date = record.dates[self.rows].mean(axis=0, dtype=float).astype(np.float32)
        self.covariance = np.atleast_2d(np.cov(record.samples[self.rows].T))
        self.target = margin_scores(self.margin)
        self.lines = SiteLines.of(self.margin, self.target)

    def view(self, choice: Choice, blocks: Sequence[Block]) -> tuple[np.ndarray, np.ndarray]:
        """The projection, and all steps' points."""
        projection = views.projection(blocks, self.covariance, choice, bool(self.reach))
        points = (self.record.samples - self.mean) @ projection
        return projection, views.with_neighbours(points, self.record.joined, self.reach)

    def problem(self, points: np.ndarray, steps: np.ndarray) -> Problem:
        target = self.target[np.searchsorted(self.rows, steps)]
        return Problem(points[steps], self.record.dates[steps], target, self.groups[steps])

    @cached_property
    def choices(self) -> list[Choice]:
        """Without each group, and last with all."""
        steps = np.sort(self.shuffled[:SEARCHED])

        def errors(choice: Choice) -> np.ndarray:
            _, points = self.view(choice, self.blocks)
            return Exact(self.problem(points, steps), choice.penalty, np.float32).nested_errors(self.count)

        return views.choose(views.options(self.blocks), lambda new: list(ordered_map(errors, new)), self.count)

    def curve(self, scores: np.ndarray, left_out: Collection[int], spread: np.ndarray) -> Curve:
        """`scores` are those of `rows`."""
        used = ~np.isin(self.groups[self.rows], list(left_out))
        return Curve.of(self.lines.over(spread), scores[used], self.event[used], ~np.isnan(self.margin[used]))

    def unclassified(
        self, regression: Regression, scores: np.ndarray, left_out: Collection[int], spread: np.ndarray
    ) -> tuple[Targeted, Curve, np.ndarray]:
        """A model without centres, its curve, and its weights on the dates. The classes see the mean date."""
        curve, (slopes, on_dates) = self.curve(scores, left_out, spread), regression.without(left_out)
        loadings, level = curve.lines(self.lines.over(spread))
        intercepts = level + self.mean_date @ on_dates @ loadings
        model = Targeted(
            centres=np.zeros((0, len(level))), mean=self.mean, scale=np.ones(1), temperature=1,
            landmarks=regression.ridge.landmarks, slopes=slopes.astype(np.float32),
            intercepts=intercepts.astype(np.float32), loadings=loadings.astype(np.float32),
            projection=regression.projection, reach=self.reach, power=POWER,
        )  # fmt: skip
        return model, curve, on_dates.astype(np.float32)


def _settled(model: Targeted, maps: np.ndarray, start: np.ndarray) -> Targeted:
    centres = in_registers(start)
    _, inertia = lloyd(in_registers(maps), centres)
    return replace(model, centres=centres[:, : maps.shape[1]], temperature=SOFTNESS * inertia / len(maps) + 1e-12)


class Fitted:
    """The model of all years, and a fold without each group of them."""

    def __init__(self, trainer: Trainer, k: int, starts: int, seed: int) -> None:
        self.trainer, self.k, self.starts, self.seed = trainer, k, starts, seed
        record, rows, every = trainer.record, trainer.rows, np.arange(len(trainer.groups))
        check_size(trainer.margin, k)
        self.regression = Regression(trainer, trainer.choices[-1], trainer.blocks)
        (scores,) = self.regression.held_out([()], rows)
        self.spread = trainer.lines.spread(trainer.margin, scores)
        model, self.curve, self.on_dates = trainer.unclassified(self.regression, scores, (), self.spread)
        circulation = scores - record.dates[rows] @ self.on_dates
        maps = model.maps(circulation)
        model = _settled(model, maps, self._first_centres(maps))
        model = model.remembering(self.regression.points[rows], circulation)
        self.model = model.reordered(np.argsort(-(model.centres**2).sum(axis=1), kind="stable"))
        members = self._members(self.model, circulation, self.on_dates)
        self.whole = Fold(self.model, self.curve, scores, self.on_dates, members)
        folds: dict[int, Fold] = {}
        for choice in dict.fromkeys(trainer.choices[:-1]):
            groups = [group for group, own in enumerate(trainer.choices[:-1]) if own == choice]
            regression = (
                self.regression if choice == trainer.choices[-1] else Regression(trainer, choice, trainer.blocks)
            )
            each = zip(groups, regression.held_out([[group] for group in groups], every), strict=True)
            folds |= zip(groups, ordered_map(lambda pair, own=regression: self._fold(own, *pair), each), strict=True)  # type: ignore[misc]
        self.folds = [folds[group] for group in range(trainer.count)]

    def _first_centres(self, maps: np.ndarray) -> np.ndarray:
        some = np.random.default_rng(self.seed).permutation(len(maps))[: max(CLUSTERED, 2 * self.k)]
        return cluster(maps[np.sort(some)], [self.k], self.starts, self.seed)[0].centres

    def _fold(self, regression: Regression, group: int, scores: np.ndarray) -> Fold:
        """Its k-means starts from the centres of all years, so that the classes keep their meaning."""
        trainer, rows = self.trainer, self.trainer.rows
        model, curve, on_dates = trainer.unclassified(regression, scores[rows], [group], self.spread)
        used = rows[trainer.groups[rows] != group]
        circulation = scores[used] - trainer.record.dates[used] @ on_dates
        model = _settled(model, model.maps(circulation), self.model.centres)
        return Fold(model, curve, scores, on_dates, self._members(model, circulation, on_dates))

    def _members(self, model: Targeted, circulation: np.ndarray, on_dates: np.ndarray) -> list[np.ndarray]:
        """An empty class stands for any step."""
        order = np.random.default_rng(0).permutation(len(circulation))
        labels, usual = model.distances(circulation).argmin(axis=1)[order], self.trainer.mean_date @ on_dates
        chosen = (order[labels == label] if (labels == label).any() else order for label in range(self.k))
        return [circulation[steps[:MOST_MEMBERS]] + usual for steps in chosen]

    def membership(self) -> np.ndarray:
        """Folds × steps × classes."""

        def of(fold: Fold) -> np.ndarray:
            return fold.model.soften(fold.model.distances(fold.of_circulation(self.trainer.record.dates)))

        return np.array(list(ordered_map(of, self.folds)), np.float32)

    def held_out_labels(self, samples: np.ndarray, blind: int = 0) -> np.ndarray:
        """Of other features on the same steps, or with a side of the context hidden."""
        labels = np.empty(len(samples), int)
        for group, (model, *_) in enumerate(self.folds):
            own = self.trainer.groups == group
            scores = model.scores(model.points(samples, self.trainer.record.joined, blind)[own])
            labels[own] = model.distances(scores).argmin(axis=1)
        return labels

    def stability(self, labels: np.ndarray, repeats: int) -> float:
        """The mean adjusted Rand index with fits to two thirds of the groups, whose k-means starts anew."""
        trainer, steps = self.trainer, np.sort(self.trainer.shuffled[:CLUSTERED])
        present = np.unique(trainer.groups[trainer.rows])
        orders = (np.random.default_rng([self.seed, repeat]).permutation(present) for repeat in range(repeats))
        sets = [order[round(len(present) * 2 / 3) :].tolist() for order in orders]

        def agreement(task: tuple[list[int], np.ndarray]) -> float:
            left_out, scores = task
            model, _, on_dates = trainer.unclassified(self.regression, scores, left_out, self.spread)
            circulation = scores[np.searchsorted(trainer.rows, steps)] - trainer.record.dates[steps] @ on_dates
            centres = self._first_centres(model.maps(circulation[~np.isin(trainer.groups[steps], left_out)]))
            return adjusted_rand(labels[steps], replace(model, centres=centres).distances(circulation).argmin(axis=1))

        try:
            tasks = zip(sets, self.regression.held_out(sets, trainer.rows), strict=True) if sets else ()
            return float(np.mean(list(ordered_map(agreement, tasks)))) if sets else np.nan
        except UnfitInput:
            return np.nan

    def without(self, name: str) -> tuple[np.ndarray, list[Curve]]:
        """All steps' held-out scores and each group's curve, from a regression without one field."""
        trainer = self.trainer
        choice = (
            replace(trainer.choices[-1], leading="") if trainer.choices[-1].leading == name else trainer.choices[-1]
        )
        regression = Regression(trainer, choice, [block for block in trainer.blocks if block.name != name])
        return self._with_curves(regression.held_out([()], np.arange(len(trainer.groups)))[0])

    def by_date_alone(self) -> tuple[np.ndarray, list[Curve]]:
        """Likewise without any field."""
        trainer, dates = self.trainer, self.trainer.record.dates
        scores = np.empty((len(dates), trainer.target.shape[1]), np.float32)
        for group in range(trainer.count):
            used = trainer.groups[trainer.rows] != group
            design = dates[trainer.rows[used]].astype(float)
            weights = np.linalg.solve(design.T @ design + np.eye(dates.shape[1]), design.T @ trainer.target[used])
            scores[trainer.groups == group] = dates[trainer.groups == group] @ weights
        return self._with_curves(scores)

    def _with_curves(self, scores: np.ndarray) -> tuple[np.ndarray, list[Curve]]:
        trainer = self.trainer
        spread = trainer.lines.spread(trainer.margin, scores[trainer.rows])
        return scores, [trainer.curve(scores[trainer.rows], [group], spread) for group in range(trainer.count)]
