"""The changes over time in words."""

from collections.abc import Iterator
from datetime import date
from typing import cast

from polars_clfeval._charts.style import printed
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._report.findings import Finding, singly_or_together
from polars_clfeval._report.groups import Groups
from polars_clfeval._report.time.watch import Change, Watch, Watched
from polars_clfeval._report.words import listed, opening, percent, several


def change_findings(watch: Watch, causes: dict[Change, str]) -> Iterator[Finding]:
    """Those that last come first. Segments that changed alike and together may share one."""
    alike: dict[tuple[object, ...], list[Change]] = {}
    for change in sorted(watch.changes, key=lambda c: (not c.episode.lasts, c.episode.periods[0])):
        episode = change.episode
        when = episode.shape, episode.lasts, episode.periods[0], episode.periods[-1]
        alike.setdefault((change.watched, change.segment is None, episode.sign, *when), []).append(
            change
        )
    for changes in alike.values():
        for some in singly_or_together(changes):
            yield _finding(watch, sorted(some, key=lambda c: -c.size), causes)


def _finding(watch: Watch, changes: list[Change], causes: dict[Change, str]) -> Finding:
    """The values are those of the first, which is the largest."""
    change, episode = changes[0], changes[0].episode
    numbers = [each.segment for each in changes if each.segment is not None]
    places = cast(Groups, watch.segments).table["subject"][numbers].to_list() if numbers else []
    what = what_is_measured(watch, change.watched) + (f" where {listed(places)}" if places else "")
    sentences = [f"{opening(what)} {_course(watch, change)}", causes.get(change, "")]
    if len(places) > 1:
        sentences.append(f"Those figures are of {places[0]}, which moved most.")
    return Finding(
        "change",
        " ".join(filter(None, sentences)),
        model=change.watched.model,
        metric=change.watched.name,
        subject=", ".join(places) or None,
        direction=change.direction,
        size=change.size,
        start=watch.keys[int(episode.periods[0])],
        end=None if episode.lasts else watch.keys[int(episode.periods[-1])],
    )


def _course(watch: Watch, change: Change) -> str:
    episode, calendar, moved = change.episode, watch.calendar, verb(change)
    keys = watch.keys.gather(episode.periods)
    old, new = (level_in_words(change.watched.metric, each) for each in (change.old, change.new))
    span = calendar.spanned(keys[0], keys[-1])
    if episode.shape == "recurring":
        side = f"regularly {'higher' if moved == 'rose' else 'lower'} {calendar.recurring(keys)}"
        side = f"is {side}" if episode.lasts else f"was {side}, {span}"
        if episode.lasts and episode.periods[0] >= calendar.cycle_length:
            side += f", since {calendar.named(keys[0])}"
        return f"{side}: {new}, against {old} at other times."
    ending = _ending(change, calendar.named(keys[-1]))
    if episode.shape == "gradual":
        until = calendar.named(watch.keys[int(episode.usual[-1])])
        last = f"the last {calendar.several(len(episode.during)).removeprefix('one ')}"
        last += "" if episode.lasts else f" up to {calendar.named(keys[-1])}"
        return f"{moved} gradually, from {old} (until {until}) to {new} ({last}), and {ending}."
    if episode.lasts or episode.ending != "back":
        return f"{moved} {calendar.when(keys[0])}, from {old} to {new}, and {ending}."
    if episode.usual[0] > episode.periods[0]:
        return f"was {new} at first, {span}. Then it recovered, to {old}."
    return f"{moved} to {new} {span}, and {ending}. Before, it was {old}."


def _ending(change: Change, last: str) -> str:
    if change.episode.lasts:
        return "has not come back"
    is_harm = change.direction < 0 and change.watched.better
    return {
        "back": "then recovered" if is_harm else "then went back",
        "relapse": f"held until {last}",
        "no rows": f"there have been no such rows since {last}",
    }[change.episode.ending]


def without_a_change(watch: Watch) -> Iterator[Finding]:
    """For each metric in which nothing was found, with all that was looked at."""
    for name in dict.fromkeys(each.name for each in watch.watched):
        own = [each for each in watch.watched if each.name == name]
        for each in list(own):
            if since := watch.undefined_since(each):
                own.remove(each)
                yield _undefined(watch, each, since)
        steady = [each for each in own if all(each is not c.watched for c in watch.changes)]
        judged = [each for each in steady if watch.n_judged(each) > 1]
        if unjudged := [each for each in steady if each not in judged]:
            text = (
                f"Too few periods have the cases to tell if {what_is_measured(watch, *unjudged)} "
                "changed."
            )
            yield Finding("few cases", text, metric=name, model=_lone_model(unjudged))
        if not judged:
            continue
        where = ""
        if watch.segments:
            where = f", in all rows or in any of {several(watch.n_segments, 'segment')}"
        if any(gap.subject for gap in watch.gaps):
            where += ", at the times that could be judged"
        if watch.segments and watch.n_segments < watch.segments.n_in_all:
            where += f". The other {watch.segments.n_in_all - watch.n_segments:,} were not watched"
        span = watch.calendar.several(min(map(watch.n_judged, judged)))
        span = f"the latest {span}" if len(watch.keys) < watch.periods.n_in_all else span
        held = "shows no sure change" if judged[0].model else "has not surely moved"
        text = f"{opening(what_is_measured(watch, *judged))} {held} over {span}{where}."
        yield Finding("all clear", text, metric=name, model=_lone_model(judged))


def _undefined(watch: Watch, watched: Watched, since: date) -> Finding:
    text = (
        f"{opening(what_is_measured(watch, watched))} has been undefined since "
        f"{watch.calendar.named(since)}, as when a class is never predicted or never true. That "
        "time could not be judged."
    )
    return Finding("few cases", text, model=watched.model, metric=watched.name, start=since)


def _lone_model(watched: list[Watched]) -> str | None:
    return watched[0].model if len(watched) == 1 else None


def verb(change: Change) -> str:
    """Coverage is told as the share refused."""
    return "rose" if (change.new > change.old) != change.watched.metric.is_coverage else "fell"


def level_in_words(metric: Metric, value: float) -> str:
    return percent(1 - value) if metric.is_coverage else printed(value)


def what_is_measured(watch: Watch, *watched: Watched) -> str:
    """One metric, of one model or several."""
    study, metric = watch.study, watched[0].metric
    if watched[0].model is None:
        return "the prevalence"
    who = listed([study.name_of(str(each.model)) for each in watched], most=8)
    if metric.is_coverage:
        return f"the share of rows that {who} refused"
    return f"the {in_words(metric.name)}" + (f" of {who}" if len(study.models) > 1 else "")
