"""What the report calls each column of a table, how it writes its numbers, and what it means."""

from enum import Enum, auto
from typing import NamedTuple


class Form(Enum):
    TEXT = auto()
    COUNT = auto()
    NUMBER = auto()
    PERCENT = auto()
    POINTS = auto()
    """Of percent."""
    CHANCE = auto()
    """A p or q."""
    VALUE = auto()
    """In the table's units."""
    DIFFERENCE = auto()
    SEVERITY = auto()
    DEFICIT = auto()
    PATTERN = auto()
    SITE = auto()
    TIME = auto()


class Column(NamedTuple):
    heading: str
    form: Form
    meaning: str
    interval: tuple[str, str] | None = None
    """The columns with the ends of its 95% interval."""


_ENDS = ("low", "high")
_PATTERN = Column("Pattern", Form.PATTERN, "The pattern's name.")
_WEATHER = Column("Weather", Form.TEXT, "From the pattern's mean map.")
_REGION = Column("Region", Form.TEXT, "A group of sites; ‘all’ is every site.")
_LIFT = Column(
    "Times the usual",
    Form.NUMBER,
    "Events over those that the season and the trend would bring (lift_adjusted).",
    ("lift_low", "lift_high"),
)
_LEAD = Column("Lead (h)", Form.COUNT, "From the start to the step.")
_OUTLOOK_SKILL = Column(
    "Brier skill", Form.NUMBER, "Against climatology: 0 for no better, 1 for perfect.", ("skill_low", "skill_high")
)
_SCENARIO = {
    "experiment": Column("Experiment", Form.TEXT, "From the path."),
    "period": Column("Period", Form.TEXT, "Its years, or the warming level."),
    "quantity": Column("Quantity", Form.TEXT, "The target's mean, the event rate, or a pattern's frequency."),
    "part": Column("Part", Form.TEXT, "The whole change, that from circulation, or that within patterns."),
}
_RISK_RATIO = Column("Risk ratio", Form.NUMBER, "The new event rate over the old. The two parts multiply.")
_TWO = {
    "patterns": Column("Classification", Form.TEXT, "Its name in the config."),
    "other": Column("Other", Form.TEXT, "The one that it is set against."),
}
_JUDGED = {
    "lift_adjusted": _LIFT,
    "episodes": Column(
        "Episodes", Form.COUNT, "Separate runs of events. A rise needs five; a fall five, seen or expected."
    ),
    "q": Column("q", Form.CHANCE, "The p-value, adjusted for the number of rows. Below 0.05 is significant."),
    "verdict": Column("Verdict", Form.TEXT, "More or fewer events than usual, unclear, or too few to judge."),
}
_SKILL = Column(
    "Brier skill",
    Form.NUMBER,
    "The share of the forecast error that knowing the pattern removes, in years left out of the fit.",
    ("skill_low", "skill_high"),
)
_SOFT = Column("With blended patterns", Form.NUMBER, "The same, where a step may belong partly to several patterns.")
_DIRECT = Column("Without classes", Form.NUMBER, "The skill of the chances that targeted patterns are made from.")
_NOISE = Column("Verdict", Form.TEXT, "Whether that is more than chance gives.")
_SIGN = Column("Verdict", Form.TEXT, "More or fewer if the interval excludes zero.")
_STATION = {
    "site": Column("Site", Form.SITE, "The station, or the grid point."),
    "lat": Column("Latitude (°N)", Form.NUMBER, "Its position."),
    "lon": Column("Longitude (°E)", Form.NUMBER, "Its position."),
}
_STABILITY = Column("Stability", Form.NUMBER, "Agreement with fits to two thirds of the years, from 0 for chance to 1.")
_SPELL_SUMS = {
    "observed_days": Column("Days observed", Form.COUNT, "Those with values."),
    "spells": Column("Spells", Form.COUNT, "Those that begin in it."),
    "hours": Column("Hours", Form.COUNT, "Their total length."),
    "longest_hours": Column("Longest (h)", Form.COUNT, "The longest spell."),
}


_EPISODES = {
    "episode": Column("Rank", Form.COUNT, "By severity."),
    "start": Column("Start", Form.TIME, "Its first step."),
    "end": Column("End", Form.TIME, "Its last step."),
    "worst_time": Column("At its worst", Form.TIME, "The step with its greatest severity."),
    "peak": Column("Peak", Form.VALUE, "Its most extreme value at any site."),
    "site": Column("Peak at", Form.SITE, "The station that had it."),
    "extent": Column("Extent", Form.PERCENT, "The share of the observed area or stations that it reached."),
    "severity": Column("Severity", Form.SEVERITY, "A sum over its sites and steps; the methods say of what."),
    "return_period": Column(
        "Once in (years)", Form.NUMBER, "The record's years over its rank.", ("return_low", "return_high")
    ),
    "pattern": _PATTERN._replace(meaning="That at its worst."),
    "patterns": Column("Patterns in turn", Form.TEXT, "From its start to its end."),
}


class Layout(NamedTuple):
    title: str
    columns: dict[str, Column]
    """Those that the page shows, if the file has them."""


TABLES: dict[tuple[str, str], Layout] = {
    ("", "leaderboard"): Layout(
        "Classifications by their skill",
        {
            "events": Column("Events", Form.TEXT, "What is to be explained."),
            "patterns": Column("Classification", Form.TEXT, "Its name in the config."),
            "classes": Column("Patterns", Form.COUNT, "Their number."),
            "brier_skill": _SKILL,
            "brier_skill_soft": _SOFT,
            "brier_skill_direct": _DIRECT,
            "share_of_direct": Column("Share kept", Form.PERCENT, "Its skill over the best one without classes."),
            "verdict": _NOISE,
            "stability": _STABILITY,
            "explained_variation": Column("Weather explained", Form.PERCENT, "Of the classified fields' variance."),
            "outer_error_percent": Column("Error on extreme days", Form.NUMBER, "In percent of the first map's."),
        },
    ),
    ("", "differences"): Layout(
        "How far each classification leads another",
        {
            "link": Column("Link", Form.TEXT, "The better one."),
            "rival": Column("Rival", Form.TEXT, "The other."),
            "difference": Column("Lead in skill", Form.NUMBER, "Paired by year.", _ENDS),
            "same_steps": Column("Same dates", Form.TEXT, "Only then are the two strictly comparable."),
        },
    ),
    ("", "fields"): Layout(
        "The fields",
        {
            "field": Column("Field", Form.TEXT, "Its name in the config."),
            "variable": Column("Variable", Form.TEXT, "Its name in the source."),
            "origin": Column("From", Form.TEXT, "The kind of source, and its files or fields."),
            "units": Column("Units", Form.TEXT, "As it is stored."),
            "step": Column("Step", Form.TEXT, "How often it has a value."),
            "start": Column("First", Form.TIME, "Its first step."),
            "end": Column("Last", Form.TIME, "Its last step."),
            "sites": Column("Sites", Form.TEXT, "Its grid or its stations."),
            "missing": Column("Missing", Form.PERCENT, "Of the values that were examined."),
            "notes": Column("Notes", Form.TEXT, "What was decoded, dropped or assumed on reading."),
        },
    ),
    ("links", "table"): Layout(
        "Events in each pattern",
        {
            "pattern": _PATTERN,
            "region": _REGION,
            "steps": Column("Time steps", Form.COUNT, "Those counted here; for targeted patterns, by held-out labels."),
            "rate": Column("Event rate", Form.PERCENT, "How often a site has an event in this pattern."),
            "share": Column("Share of events", Form.PERCENT, "The part of the region's events that falls in it."),
            "mean": Column("Mean event", Form.VALUE, "The mean of the values beyond the threshold."),
            **_JUDGED,
        },
    ),
    ("links", "skill"): Layout(
        "Skill in years left out",
        {
            "region": _REGION,
            "brier_skill": _SKILL,
            "brier_skill_soft": _SOFT,
            "brier_skill_direct": _DIRECT,
            "verdict": _NOISE,
        },
    ),
    ("links", "without"): Layout(
        "Skill without each field",
        {
            "field": Column("Without", Form.TEXT, "The field that the regression is fitted without."),
            "region": _REGION,
            "brier_skill_direct": _DIRECT,
            "change": Column("Change", Form.NUMBER, "From the skill with all fields.", _ENDS),
        },
    ),
    ("patterns", "choices"): Layout(
        "What the regression chose",
        {
            "without": Column("Years left out", Form.TEXT, "‘none’ is the fit to all years."),
            "width": Column("Focus (km)", Form.COUNT, "The width of the weight around the sites; empty for none."),
            "leading": Column("Leading field", Form.TEXT, "It counts more than the others."),
            "gradients": Column("Gradients", Form.PERCENT, "Their share of each field's weight."),
            "modes": Column("Most modes", Form.COUNT, "Of each field."),
            "sharpness": Column("Sharpness", Form.NUMBER, "How quickly steps count as unlike."),
            "penalty": Column("Penalty", Form.NUMBER, "More is smoother."),
        },
    ),
    ("links", "sweep"): Layout(
        "The sizes that were tried",
        {
            "patterns": Column("Classification", Form.TEXT, "With its size."),
            "brier_skill": _SKILL,
            "folds_won": Column("Years won", Form.COUNT, "How often it is best when one year is left out."),
            "chosen": Column("Chosen", Form.TEXT, "The best over all years."),
        },
    ),
    ("links", "change"): Layout(
        "Change in the event rate",
        {
            "region": _REGION,
            "part": Column("Part", Form.TEXT, "The total, from the patterns' frequency, or within patterns."),
            "before": Column("From", Form.TEXT, "The first period."),
            "after": Column("To", Form.TEXT, "The second."),
            "change": Column("Change", Form.POINTS, "In percentage points.", _ENDS),
            "verdict": _SIGN,
        },
    ),
    ("links", "episodes"): Layout("The worst episodes and their patterns", _EPISODES),
    ("links", "impacts"): Layout(
        "Severity in each pattern",
        {
            "pattern": _PATTERN,
            "region": _REGION,
            "severity": Column("Severity per step", Form.SEVERITY, "What a time step in it brings on average.", _ENDS),
            "share": Column("Share of severity", Form.PERCENT, "The part of the region's total that falls in it."),
            "episodes": _JUDGED["episodes"]._replace(meaning="Separate runs of events. An interval needs five."),
        },
    ),
    ("links", "strata"): Layout(
        "Events in each pattern, in parts of the record",
        {
            "stratum": Column("Part", Form.TEXT, "Months, by their initials, or a condition."),
            "pattern": _PATTERN,
            "region": _REGION,
            "rate": Column("Event rate", Form.PERCENT, "How often a site has an event in this pattern there."),
            **_JUDGED,
        },
    ),
    ("links", "onset"): Layout(
        "Patterns around the start of the worst episodes",
        {
            "lag_hours": Column("Hours from the start", Form.TEXT, "Below zero is before it."),
            "pattern": _PATTERN,
            "episodes": Column("Episodes", Form.COUNT, "Those for which that step is classified."),
            "share": Column("Share of episodes", Form.PERCENT, "Those that have this pattern then."),
            "usual": Column("Usual share", Form.PERCENT, "Of all steps in the same months."),
        },
    ),
    ("links", "lags"): Layout(
        "Events before and after each pattern",
        {
            "lag": Column("Lag", Form.COUNT, "Time steps by which the events follow."),
            "pattern": _PATTERN,
            "region": _REGION,
            **_JUDGED,
        },
    ),
    ("patterns", "persistence"): Layout(
        "The patterns",
        {
            "pattern": _PATTERN,
            "description": _WEATHER,
            "steps": Column("Time steps", Form.COUNT, "How many it has."),
            "mean_steps": Column("Usual stay", Form.NUMBER, "The mean length of a visit, in steps."),
            "longest_steps": Column("Longest stay", Form.COUNT, "In steps."),
        },
    ),
    ("patterns", "trends"): Layout(
        "Trends in frequency",
        {
            "pattern": _PATTERN,
            "per_decade": Column("Change in a decade", Form.POINTS, "In percentage points of the time.", _ENDS),
        },
    ),
    ("patterns", "quality"): Layout(
        "How well the patterns fit",
        {
            "classes": Column("Patterns", Form.COUNT, "Their number."),
            "empty": Column("Empty", Form.COUNT, "Those that never occur."),
            "explained_variation": Column("Features explained", Form.PERCENT, "Of the features' variance."),
            "topographic_error": Column(
                "Topographic error", Form.PERCENT, "Steps whose two nearest nodes are no neighbours."
            ),
            "stability": _STABILITY,
            "kept_labels": Column(
                "Labels kept", Form.PERCENT, "Steps of stormy classes with the same label when held out."
            ),
            "unusual": Column("Unusual", Form.PERCENT, "Steps unlike anything in training."),
            "other_months": Column(
                "Out of season", Form.COUNT, "Steps that were left out, since the training lacks their time of year."
            ),
        },
    ),
    ("events", "episodes"): Layout("The worst episodes", _EPISODES),
    ("events", "yearly"): Layout(
        "Events in each year",
        {
            "year": Column("Year", Form.TEXT, "A season that spans two has the one in which it ends."),
            "observed_days": Column("Days observed", Form.COUNT, "At a site with values, on average."),
            "rate": Column("Event rate", Form.PERCENT, "Of the observed steps."),
            "events": Column("Steps with an event", Form.NUMBER, "At such a site."),
        },
    ),
    ("events", "spells"): Layout(
        "The spells, longest first",
        {
            "start": Column("Start", Form.TIME, "Its first step."),
            "end": Column("End", Form.TIME, "Its last step."),
            "hours": Column("Hours", Form.COUNT, "Its length."),
            "deficit": Column("Deficit", Form.DEFICIT, "The distance beyond the threshold, times the hours."),
        },
    ),
    ("events", "spells_by_year"): Layout(
        "Spells in each year", {"year": Column("Year", Form.TEXT, "The calendar year."), **_SPELL_SUMS}
    ),
    ("events", "spell_periods"): Layout(
        "How rare long spells are",
        {
            "at_least_hours": Column("At least (h)", Form.COUNT, "A spell's length."),
            "spells": Column("Spells", Form.COUNT, "Those that reach it."),
            "years": Column("Once in (years)", Form.NUMBER, "The mean time between them.", _ENDS),
        },
    ),
    ("events", "seasonal"): Layout(
        "Events by season",
        {
            "season": Column("Season", Form.TEXT, "Three months, by their initials."),
            "share": Column("Share of events", Form.PERCENT, "The part that falls in it."),
        },
    ),
    ("regions", "regions"): Layout(
        "Each site's region",
        {
            **_STATION,
            "region": Column("Region", Form.TEXT, "Its group; empty if it fits none."),
            "confidence": Column("Confidence", Form.PERCENT, "How often a tenth of the repeats puts it there too."),
        },
    ),
    ("regions", "quality"): Layout(
        "How clear the groups are",
        {
            "silhouette": Column(
                "Silhouette", Form.NUMBER, "How much nearer stations are to their own group than to the next, up to 1."
            ),
            "silhouette_noise": Column("By chance", Form.NUMBER, "The same for shuffled stations."),
            "verdict": _NOISE,
            "across_seeds": Column(
                "Across seeds", Form.NUMBER, "The adjusted Rand index: 0 for chance, 1 for equal groups."
            ),
            "across_halves": Column(
                "Across halves", Form.NUMBER, "The same for the record's halves, with this number of groups."
            ),
            "across_halves_own_k": Column(
                "With their own numbers", Form.NUMBER, "The same when each half picks its number."
            ),
        },
    ),
    ("regions", "orderings"): Layout(
        "Orders of the matrix",
        {
            "ordering": Column("Order", Form.TEXT, "How it was found."),
            "objective": Column("Objective", Form.NUMBER, "That of Palomares Salas et al.; lower is better."),
            "breaks": Column("Breaks", Form.COUNT, "How often the group changes along the order."),
        },
    ),
    ("levels", "levels"): Layout(
        "Return levels",
        {
            "site": _STATION["site"],
            "years": Column("Once in (years)", Form.TEXT, "The return period."),
            "level": Column("Level", Form.VALUE, "The value that is passed so rarely.", _ENDS),
            "peaks": Column("Peaks", Form.COUNT, "The separate events behind the fit."),
            "record_years": Column("Years of record", Form.NUMBER, "What the site's values are worth."),
            "verdict": Column("Verdict", Form.TEXT, "Sound, or why to doubt it."),
        },
    ),
    ("levels", "patterns"): Layout(
        "The patterns of the rarest peaks",
        {
            "at_least_years": Column("Rarer than (years)", Form.COUNT, "The peaks' return period."),
            "pattern": _PATTERN,
            "share": Column("Share of peaks", Form.PERCENT, "Counting each site."),
            **_JUDGED,
        },
    ),
    ("comparisons", "ranking"): Layout(
        "The models, by their error in pattern frequency",
        {
            "model": Column("Model", Form.TEXT, "Its name in the config."),
            "model_period": Column("Period", Form.TEXT, "The model's."),
            "frequency_error": Column(
                "Frequency error", Form.PERCENT, "The part of the time that would have to change pattern."
            ),
            "frequency_noise": Column("By chance", Form.PERCENT, "The same between two records of one climate."),
            "verdict": _NOISE,
            "mean_bias": Column("Bias of the mean", Form.DIFFERENCE, "The model minus the reference."),
            "event_rate_bias": Column("Bias of the event rate", Form.POINTS, "In percentage points."),
        },
    ),
    ("comparisons", "bias"): Layout(
        "Where each bias comes from",
        {
            "model": Column("Model", Form.TEXT, "Its name in the config."),
            "quantity": Column(
                "Of", Form.TEXT, "The target's mean, in the field's units, or the event rate, as a fraction."
            ),
            "part": Column("Part", Form.TEXT, "The whole bias, that from circulation, or that within patterns."),
            "value": Column("Bias", Form.NUMBER, "The model minus the reference.", _ENDS),
            "verdict": _SIGN,
        },
    ),
    ("comparisons", "agreement"): Layout(
        "The change, over all models",
        {
            **_SCENARIO,
            "name": Column("Pattern", Form.TEXT, "For a change in frequency."),
            "models": Column("Models", Form.COUNT, "Each has one vote."),
            "value": Column("Change", Form.NUMBER, "Their mean: in the target's units, or as a share.", _ENDS),
            "spread": Column("Spread", Form.NUMBER, "The standard deviation between models."),
            "member_noise": Column("Noise", Form.NUMBER, "The standard deviation between one model's members."),
            "agreement": Column("Agree", Form.PERCENT, "The models with the sign of the mean."),
            "risk_ratio": _RISK_RATIO,
            "verdict": Column("Verdict", Form.TEXT, "A change needs an interval without zero, and 80% agreement."),
        },
    ),
    ("comparisons", "scenarios"): Layout(
        "The change in each run",
        {
            "model": Column("Model", Form.TEXT, "From the path."),
            "member": Column("Member", Form.TEXT, "From the path, or the file."),
            **_SCENARIO,
            "value": Column("Change", Form.NUMBER, "From its baseline: in the target's units, or as a share.", _ENDS),
            "risk_ratio": _RISK_RATIO,
        },
    ),
    ("patterns", "classifiability"): Layout(
        "Each k against red noise",
        {
            "k": Column("k", Form.COUNT, "The number of clusters."),
            "classifiability": Column("Index", Form.NUMBER, "1 if every start of k-means finds the same centres."),
            "null_high": Column("Noise up to", Form.NUMBER, "The 95th percentile of red noise."),
            "p": Column("p", Form.CHANCE, "Of the index, allowing for all k and both measures."),
            "gap": Column("Gap", Form.NUMBER, "How much tighter the clusters are than those of red noise."),
            "gap_p": Column("p of the gap", Form.CHANCE, "Likewise."),
            "verdict": Column("Verdict", Form.TEXT, "Above noise if either p is at most 0.05."),
        },
    ),
    ("patterns", "transitions"): Layout(
        "Preferred and avoided transitions",
        {
            "from": Column("From", Form.PATTERN, "The pattern that ends."),
            "to": Column("To", Form.PATTERN, "The one that follows."),
            "steps": Column("Seen", Form.COUNT, "How often."),
            "expected": Column("Expected", Form.NUMBER, "If the next pattern did not depend on the last."),
            "q": _JUDGED["q"],
        },
    ),
    ("", "agreement"): Layout(
        "Agreement between classifications",
        {
            **_TWO,
            "steps": Column("Steps", Form.COUNT, "Those that both have."),
            "adjusted_rand": Column("Adjusted Rand", Form.NUMBER, "0 by chance, 1 for the same classes."),
            "cramers_v": Column("Cramér's V", Form.NUMBER, "0 if one tells nothing of the other, 1 if all."),
            "matched": Column("Matched", Form.PERCENT, "The steps in paired classes, under the best pairing."),
        },
    ),
    ("", "overlaps"): Layout(
        "Which patterns come together",
        {
            **_TWO,
            "name": Column("Pattern", Form.TEXT, "Of the first."),
            "other_name": Column("Other pattern", Form.TEXT, "Of the other."),
            "share": Column("Share", Form.PERCENT, "Of the first pattern's steps."),
            "lift": Column("Times the usual", Form.NUMBER, "That share over the other pattern's frequency."),
        },
    ),
    ("cases", "change"): Layout(
        "From the first period to the second",
        {
            "quantity": Column("Of the analogues", Form.TEXT, "A field's mean, how common they are, or how close."),
            "field": Column("Field", Form.TEXT, "Its area mean."),
            "first": Column("First", Form.NUMBER, "In the first period."),
            "change": Column("Change", Form.NUMBER, "The second period minus the first.", _ENDS),
            "units": Column("Units", Form.TEXT, "The field's."),
            "p": Column("p", Form.CHANCE, "By Welch's test, each row alone."),
            "verdict": _SIGN,
        },
    ),
    ("cases", "lead_up"): Layout(
        "The days before, and the case",
        {
            "time": Column("Time", Form.TIME, "The step."),
            "name": Column("Pattern", Form.TEXT, "Its pattern."),
            "event_share": Column("In event", Form.PERCENT, "Of the observed area or stations."),
        },
    ),
    ("cases", "analogues"): Layout(
        "The analogues",
        {
            "period": Column("Period", Form.TEXT, "In which it was sought."),
            "rank": Column("Rank", Form.COUNT, "1 is the closest."),
            "time": Column("Time", Form.TIME, "Its first step."),
            "distance": Column("Distance", Form.NUMBER, "In the features."),
            "correlation": Column("Correlation", Form.NUMBER, "Of its departure from the season with the case's."),
            "name": Column("Pattern", Form.TEXT, "On its first step."),
        },
    ),
    ("cases", "trends"): Layout(
        "Trends, and the circulation's part",
        {
            "field": Column("Field", Form.TEXT, "Its area mean."),
            "part": Column("Part", Form.TEXT, "The whole trend, what the analogues explain, and the rest."),
            "per_decade": Column("In a decade", Form.NUMBER, "Of the yearly means.", _ENDS),
            "units": Column("Units", Form.TEXT, "The field's."),
            "verdict": _SIGN,
        },
    ),
    ("outlooks", "horizon"): Layout(
        "How far the skill reaches",
        {
            "region": _REGION,
            "against": Column("Against", Form.TEXT, "Climatology, or the weather before the start, fading."),
            "first_lead": Column("Skill from (h)", Form.COUNT, "The first lead whose 95% interval lies above zero."),
            "last_lead": Column("To (h)", Form.COUNT, "The last of that unbroken run."),
            "ends": Column("Ends at (h)", Form.COUNT, "The next lead. Empty if the skill outlasts the forecast."),
            "verdict": Column("Verdict", Form.TEXT, "Whether any lead has skill."),
        },
    ),
    ("outlooks", "scores"): Layout(
        "Scores by lead",
        {
            "lead": _LEAD,
            "region": _REGION,
            "brier_skill": _OUTLOOK_SKILL,
            "roc_area": Column("ROC area", Form.NUMBER, "0.5 for a forecast that tells nothing, 1 for a perfect one."),
            "over_persistence": Column("Over persistence", Form.NUMBER, "Brier skill against damped persistence."),
            "brier_skill_target": Column("Target's skill", Form.NUMBER, "Of the ensemble of the events' own variable."),
            "starts": Column("Starts", Form.COUNT, "Those with an observation at this lead."),
        },
    ),
    ("outlooks", "week_scores"): Layout(
        "Scores of whole weeks",
        {
            "week": Column("Week", Form.COUNT, "From the start."),
            "region": _REGION,
            "brier_skill": _OUTLOOK_SKILL,
        },
    ),
    ("outlooks", "starts"): Layout(
        "The starts",
        {
            "start": Column("Start", Form.TIME, "UTC."),
            "members": Column("Members", Form.COUNT, "The most at any lead."),
            "last_lead": Column("Last lead (h)", Form.COUNT, "Of the last whole step within the season."),
            "unusual": Column("Unusual", Form.PERCENT, "Its maps that are unlike anything in training."),
        },
    ),
    ("patterns", "match"): Layout(
        "How far each pattern has moved",
        {
            "name": Column("Pattern", Form.TEXT, "As in the earlier model."),
            "moved": Column("Moved", Form.NUMBER, "1 is as far as its nearest neighbour lay."),
            "correlation": Column("Correlation", Form.NUMBER, "Of its mean anomaly now and before."),
            "kept": Column("Kept", Form.PERCENT, "Of the steps that the earlier model gives it."),
            "frequency_before": Column("Before", Form.PERCENT, "Its share of the time in the earlier training."),
            "frequency": Column("Now", Form.PERCENT, "Its share of the time."),
        },
    ),
    ("forecasts", "errors"): Layout(
        "Errors of each method",
        {
            "method": Column(
                "Method", Form.TEXT, "‘quantization’ is no forecast: it knows the answer, and shows the map's limit."
            ),
            "training": Column("In training", Form.DIFFERENCE, "The RMS error."),
            "test": Column("In the test", Form.DIFFERENCE, "The RMS error."),
        },
    ),
    ("forecasts", "veering"): Layout(
        "How the targets follow the predictors",
        {
            "targets": Column("Targets", Form.TEXT, "Observed or forecast, in the test."),
            "correlation": Column("Correlation", Form.NUMBER, "Of the vectors' area means."),
            "angle": Column("Turn (°)", Form.NUMBER, "Clockwise."),
        },
    ),
    ("forecasts", "pairs"): Layout(
        "The patterns against those of the targets alone",
        {
            "pattern": Column("Pattern", Form.COUNT, "Of the joint map."),
            "partner": Column("Partner", Form.COUNT, "The most alike in a map of the targets."),
            "correlation": Column("Correlation", Form.NUMBER, "Of the two maps."),
            "angle": Column("Turn (°)", Form.NUMBER, "Clockwise."),
        },
    ),
    ("features", "errors"): Layout(
        "Errors of the rebuilt maps",
        {
            "field": Column("Field", Form.TEXT, "Its name in the config."),
            "split": Column("Steps", Form.TEXT, "Training, validation or test."),
            "autoencoder": Column("Autoencoder", Form.NUMBER, "The RMS error."),
            "eofs": Column("As many EOFs", Form.NUMBER, "The RMS error."),
            "units": Column("Units", Form.TEXT, "Of both errors."),
        },
    ),
    ("features", "stress"): Layout(
        "How true the map is",
        {
            "stress": Column("Stress", Form.NUMBER, "Sammon's measure of distorted distances; 0 is perfect."),
            "landmarks": Column("Steps mapped", Form.COUNT, "The rest are placed among them."),
        },
    ),
}
