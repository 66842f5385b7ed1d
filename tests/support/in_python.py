"""A study's nodes through the Python functions, to set beside the workflow's results."""

import pandas as pd
import xarray as xr

import etesian
from etesian.config.loading import load_study

FUNCTIONS = {
    "fields": etesian.field,
    "features": etesian.extract_features,
    "patterns": etesian.classify,
    "events": etesian.find_events,
    "regions": etesian.find_regions,
    "links": etesian.link,
    "levels": etesian.return_levels,
    "comparisons": etesian.compare,
    "forecasts": etesian.forecast,
}


def in_python(config, fields):
    """Results by kind and name. The given `fields` stand in for those of the config."""
    study, made = load_study(config), {("fields", name): field for name, field in fields.items()}

    def objects(kind, names):
        if isinstance(names, dict):
            return {key: made[kind, name] for key, name in names.items()}
        if isinstance(names, list):
            return {name: made[kind, name] for name in names}
        return made[kind, names] if isinstance(names, str) else names

    for kind, name in study.in_order():
        node, name = study.nodes[kind, name], name if name in config[kind] else name.rpartition(".")[0]
        if (kind, name) in made:
            continue
        settings = {
            key: objects(node.refers[key], value) if key in node.refers else value
            for key, value in config[kind][name].items()
        }
        if kind == "comparisons":
            settings["models"] = {
                label: {key: objects("fields", value) for key, value in model.items()}
                for label, model in settings["models"].items()
            }
        if settings.get("method") == "apply":
            made[kind, name] = settings["forecast"].predict(settings["predictors"], name=name)
        else:
            made[kind, name] = FUNCTIONS[kind](**settings, name=name)
    return made


def assert_same_tables(ours, stored):
    for name, table in ours.items():
        pd.testing.assert_frame_equal(
            table, stored[name], check_dtype=False, check_index_type=False, rtol=1e-7, atol=1e-7, obj=name
        )


def assert_same_results(made, results):
    """Returns the number of tables that were compared."""
    nodes = {key: result for key, result in made.items() if key[0] != "fields" and hasattr(result, "tables")}
    compared = 0
    for (kind, name), result in nodes.items():
        stored = etesian.load(results[kind][name].path)
        # By default the workflow has composites of all fields, and Python of those that are classified.
        tables = {key: table for key, table in result.tables.items() if key != "explained"}
        assert set(tables) == set(stored.tables) - {"explained"}
        assert_same_tables(tables, results[kind][name])
        for key, dataset in result.datasets.items():
            # Python names new fields after those that they stand in for.
            if key != "composites" or result.settings["method"] != "assign":
                xr.testing.assert_allclose(dataset, stored.datasets[key][list(dataset.variables)], rtol=1e-7)
        compared += len(tables)
    if links := {name: result for (kind, name), result in nodes.items() if kind == "links"}:
        assert_same_tables(etesian.leaderboard(links).tables, results)
    return compared


def features_and_events(config):
    """Those of `real_studies.held_out`."""
    fields = {}
    for name, settings in config["fields"].items():
        named = {key: fields[value] for key, value in settings.items() if key in ("u", "v")}
        fields[name] = etesian.field(name=name, **settings | named)
    features, events = dict(config["features"]["pcs"]), dict(config["events"]["e"])
    return (
        etesian.extract_features({name: fields[name] for name in features.pop("fields")}, **features),
        etesian.find_events(fields[events.pop("field")], **events),
    )
