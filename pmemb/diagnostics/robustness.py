"""One query under several settings: does the finding depend on choices that could have differed?"""

import inspect
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields
from itertools import product
from numbers import Real
from typing import Any

import pandas as pd
import xarray as xr

from pmemb.diagnostics import calibration
from pmemb.errors import (
    InputError,
    InputTypeError,
    PmembWarning,
    require_between,
    require_choice,
    require_client,
    require_integer,
    warn,
)
from pmemb.inference.bootstrap import fit_bootstrap
from pmemb.inference.laplace import fit_laplace
from pmemb.inference.map import fit_map
from pmemb.model.counts.counting import Counting
from pmemb.parallel import parallel_map, track
from pmemb.queries.info import FitSettings, Kind, ResultInfo, from_attrs, with_info
from pmemb.queries.results import table
from pmemb.sgns import SGNS, require_model

type Setting = dict[str, Any]
type Job = tuple[int, SGNS, Setting]

METHODS = {"map": fit_map, **calibration.METHODS}
OF_COUNTS = {field.name for field in fields(Counting)} - {"seed"} | {"core"}
OF_MODEL = OF_COUNTS | {"dim", "prior", "prior_scale", "constraint", "likelihood"}
MOST_SETTINGS = 10_000
# A fit under both sizes takes seconds, and cannot keep every thread busy on its own.
SMALL_SWEEP, SMALL_CORPUS = 1e9, 10_000_000  # core² × dim, and tokens


def robustness(
    model: SGNS,
    query: Callable[[Any], xr.DataTree],
    *,
    method: str | Callable[..., Any] = "bootstrap",
    prob: float = 0.9,
    client: Any = None,
    progressbar: bool | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Fit the model under every combination of some settings, and ask each fit one query.

    Settings that share their counts are counted once, and only one fit is in memory at a time.

    Parameters
    ----------
    model : SGNS
        It gives every setting that is not varied.
    query : callable
        Maps a fit to a result, as ``lambda fit: fit.similarity([("war", "peace")])`` does.
    method : {"bootstrap", "laplace", "map", "advi", "nuts"} or callable
        A function maps a model to what `query` takes, as
        ``lambda model: pmemb.fit_groups(model, "party")`` does.
    prob : float
        The probability inside each interval.
    client : dask.distributed.Client, optional
        Fit the settings side by side on this cluster.
    progressbar : bool, optional
        False hides the bars that a terminal or notebook would show.
    **settings
        Arguments of `SGNS` or of the method, such as ``dim=[50, 100]`` or ``unit="author"``. A
        list is varied, and a single value holds throughout.

    Returns
    -------
    pandas.DataFrame
        A row for each setting and item: the settings, the item, the columns of `table`, and any
        ``warnings``. ``sign_holds`` says that the item's estimate has the same sign under
        every setting, and ``always_excludes_zero`` that all its intervals lie on that side too.
    """
    require_model(model)
    require_between("prob", prob, 0, 1)
    require_client(client)
    if not callable(query):
        raise InputTypeError("query must be a function, such as lambda fit: fit.similarity(pairs).")
    if not callable(method):
        require_choice("method", method, METHODS)
        method = METHODS[method]
    values = {name: _values(name, value) for name, value in settings.items()}
    grid = _grid(values, method)

    def fit(job: Job) -> tuple[int, Any]:
        number, model, options = job
        return number, method(model, **options, **bars)

    def ask(fitted: tuple[int, Any]) -> tuple[int, pd.DataFrame]:
        result = query(fitted[1])
        if not isinstance(result, xr.DataTree):
            raise InputTypeError(
                f"query returned a {type(result).__name__}. It must return the result itself, as "
                "lambda fit: fit.similarity(pairs) does."
            )
        return fitted[0], table(result, prob)

    with warnings.catch_warnings(record=True) as issued:
        warnings.simplefilter("always", PmembWarning)
        # Making every model now refuses a bad value before any long work.
        small = [_is_small(model.replace(**_only(setting, OF_MODEL))) for setting in grid]
        on_threads = all(small) and method in (fit_map, fit_laplace, fit_bootstrap)
        bar = False if on_threads or client is not None else progressbar
        bars: Setting = {"progressbar": bar} if method in METHODS.values() else {}
        jobs = _jobs(model, grid, client, progressbar)
        if client is not None:
            done = parallel_map(lambda job: ask(fit(job)), jobs, client)
        else:  # the user's query stays on this thread
            done = map(ask, parallel_map(fit, jobs) if on_threads else map(fit, jobs))
        answers = dict(track(done, "Settings", len(grid), progressbar))
    tables = [answers[number] for number in range(len(grid))]
    infos = [from_attrs(frame.attrs) for frame in tables]
    _warn_once_each(issued, grid, infos)
    varied = [name for name in values if len(values[name]) > 1] or list(values)
    details = {"varied": varied, "items": list(tables[0].index.names)}
    return with_info(_join(grid, tables, infos), _shared_info(infos, details))


def _is_small(model: SGNS) -> bool:
    quick = model.core**2 * model.dim < SMALL_SWEEP and model.prior is None
    return quick and model.vocabulary.counts.sum() < SMALL_CORPUS


def _values(name: str, value: Any) -> list[Any]:
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return [value]
    values = sorted(value, key=str) if isinstance(value, set) else list(value)
    if not values:
        raise InputError(f"The list of values for {name} is empty. Give at least one.")
    return [each for at, each in enumerate(values) if each not in values[:at]]


def _grid(values: dict[str, list[Any]], method: Callable[..., Any]) -> list[Setting]:
    if not values:
        raise InputError("Give settings to vary, as in dim=[50, 100, 200], window=[2, 5].")
    options = {name: None for name in values if name not in OF_MODEL}
    try:
        inspect.signature(method).bind(None, **options)
    except TypeError as error:
        raise InputTypeError(
            f"One of {list(options)} is not a setting of the model or of the method ({error}). "
            f"The model's settings are {', '.join(sorted(OF_MODEL))}. To vary how the text is "
            "read, read it once for each choice."
        ) from error
    size = math.prod(map(len, values.values()))
    require_integer("The number of settings", size, most=MOST_SETTINGS)
    return [dict(zip(values, chosen)) for chosen in product(*values.values())]


def _jobs(model: SGNS, grid: list[Setting], client: Any, progressbar: bool | None) -> Iterator[Job]:
    """Each setting's number, model and method's options, with those that share counts together."""
    by_counts: dict[tuple, list[int]] = {}
    for number, setting in enumerate(grid):
        by_counts.setdefault(tuple(_only(setting, OF_COUNTS).values()), []).append(number)
    for numbers in by_counts.values():
        counted = model.replace(**_only(grid[numbers[0]], OF_MODEL))
        counted.count(client, progressbar)
        for number in numbers:
            setting = grid[number]
            options = _only(setting, setting.keys() - OF_MODEL)
            yield number, counted.replace(**_only(setting, OF_MODEL)), options


def _only(setting: Setting, names: set[str]) -> Setting:
    return {name: value for name, value in setting.items() if name in names}


def _label(value: Any) -> Any:
    """A setting's value as a table can hold it: a prior by its name."""
    if value is None:
        return "default"
    return value if isinstance(value, Real | str) else getattr(value, "__name__", str(value))


def _warn_once_each(
    issued: list[warnings.WarningMessage], grid: list[Setting], infos: list[ResultInfo]
) -> None:
    """Repeat the fits' warnings, which a cluster would lose, and say which settings drew them."""
    drawn_by: dict[str, list[Setting]] = {}
    for setting, info in zip(grid, infos):
        for message in info.all_warnings:
            drawn_by.setdefault(message, []).append(setting)
    for each in issued:
        if each.category is PmembWarning:
            drawn_by.setdefault(str(each.message), grid)
        else:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    for message, settings in drawn_by.items():
        named = [", ".join(f"{k}={_label(v)}" for k, v in each.items()) for each in settings]
        warn(message if len(settings) == len(grid) else f"With {'; '.join(named)}: {message}")


def _join(grid: list[Setting], tables: list[pd.DataFrame], infos: list[ResultInfo]) -> pd.DataFrame:
    items, parts = tables[0].index.names, []
    for setting, frame, info in zip(grid, tables, infos):
        rows = frame.reset_index().assign(warnings=" ".join(info.all_warnings))
        for place, (name, value) in enumerate(setting.items()):
            rows.insert(place, name, _label(value))
        parts.append(rows)
    joined = pd.concat(parts, ignore_index=True)

    def one_side(lower: str, upper: str) -> pd.Series:
        sides = pd.DataFrame({"above": joined[lower] > 0, "below": joined[upper] < 0})
        by_item = sides.groupby([joined[name] for name in items], dropna=False)
        return by_item.transform("all").any(axis=1)

    joined["sign_holds"] = one_side("estimate", "estimate")
    if "lower" in joined:
        joined["always_excludes_zero"] = one_side("lower", "upper")
    return joined


def _shared_info(infos: list[ResultInfo], details: dict[str, Any]) -> ResultInfo:
    """What holds under every setting."""

    def shared(records: list[dict[str, Any]]) -> dict[str, Any]:
        first = records[0]
        return {key: first[key] for key in first if all(r.get(key) == first[key] for r in records)}

    settings = FitSettings(**shared([vars(info.settings) for info in infos]))
    details = shared([info.details for info in infos]) | details
    own: dict[str, Any] = {"kind": Kind.ROBUSTNESS, "settings": settings, "details": details}
    return ResultInfo(**shared([vars(info) for info in infos]) | own)
