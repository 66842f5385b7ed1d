"""Other features, weighted around a place."""

from etesian.analysis.features.result import Features
from etesian.config.features import FocusFeatures
from etesian.data.sites import gaussian_weight


def focused(settings: FocusFeatures, features: Features) -> Features:
    settings.check_features(features.settings)
    dataset = features.dataset
    weight = gaussian_weight(dataset["feature_lat"].values, dataset["feature_lon"].values, settings)
    scores = features.scores.copy()
    scores *= weight
    dataset = dataset.assign(
        scores=dataset["scores"].copy(data=scores), score_divisor=dataset["score_divisor"] / weight
    )
    return Features(settings, {"variance": features.tables["variance"]}, {"features": dataset})
