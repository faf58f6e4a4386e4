"""The command `infer`."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import pyarrow as pa
import typer

from etlrelay.columns import as_array
from etlrelay.contracts import Spelling
from etlrelay.diagnostics import CommandError, Diagnostic, ExitStatus
from etlrelay.plugins import Extent
from etlrelay.session import Session
from etlrelay.types import TYPES, is_binary, is_list, type_name
from etlrelay_arrow.contracts import convert
from etlrelay_flow.commands import sampling
from etlrelay_flow.findings import Findings
from etlrelay_flow.loading.pipeline import Loader, flow_context
from etlrelay_flow.plan import READ, Dataset

Contracts = dict[str, dict[str, str]]

_WRITTEN_AS_TEXT = ("date", "timestamp", "timestamptz")
_ROWS_OF_A_STREAM = 10_000


def infer(
    file: str,
    name: str | None,
    profile: str | None,
    parameters: Mapping[str, str],
    session: Session,
    table: str | None = None,
) -> None:
    """Print contracts for a data file, a pipeline's dataset, or all that a pipeline reads."""
    contracts: Contracts = {}
    with flow_context(session) as outer:
        if sampling.is_pipeline(file):
            loader = sampling.open_loader(file, profile, parameters, outer, session)
            names = [name] if name else _read_by_flows(loader)
            context = loader.context
            datasets = [
                sampling.declared_dataset(loader, source, session, table) for source in names
            ]
        else:
            sampling.refuse_name(file, name)
            context, datasets = outer, [sampling.file_dataset(file, "source", outer, session)]
        for dataset in datasets:
            renames = {key: replace(field, format=None) for key, field in dataset.fields.items()}
            as_found = replace(dataset, contract=None, fields=renames, metadata={})
            with sampling.reading(as_found, context, session) as (schema, tables):
                _add(_title(dataset.id), _survey(dataset, schema, tables), contracts)
    lines = ["contracts:"]
    for title, fields in contracts.items():
        lines.append(f"  {title}:")
        lines += [f"    {_scalar(key)}: {_scalar(kind)}" for key, kind in fields.items()]
    typer.echo("\n".join(lines))


def _read_by_flows(loader: Loader) -> list[str]:
    """The datasets that the flows read. The file may be unfinished, so mistakes are ignored."""
    draft = replace(loader, findings=Findings())
    if names := [dataset.id for dataset in draft.plan().datasets(READ)]:
        return names
    message = "no flow reads a dataset; name the one to read"
    raise CommandError(ExitStatus.USAGE, Diagnostic(message))


def _survey(dataset: Dataset, schema: pa.Schema, tables: Iterable[pa.Table]) -> list[pa.Field]:
    """Which columns have nulls, and which text columns are all dates or times."""
    nulls, rows = dict.fromkeys(schema.names, 0), 0
    guesses = {field.name: list(_WRITTEN_AS_TEXT) for field in schema if field.type == pa.string()}
    endless = dataset.source and dataset.source.traits.extent is Extent.ENDLESS
    for table in tables:
        rows += table.num_rows
        for name in schema.names:
            values = as_array(table[name])
            nulls[name] += values.null_count
            candidates = guesses.get(name, ())
            guesses[name] = [kind for kind in candidates if _all_fit(values, TYPES[kind])]
        if endless and rows >= _ROWS_OF_A_STREAM:
            break

    def inferred(field: pa.Field) -> pa.Field:
        guessed = guesses.get(field.name) if nulls[field.name] < rows else None
        dtype = TYPES[guessed[0]] if guessed else field.type
        return pa.field(field.name, dtype, bool(nulls[field.name]))

    return list(map(inferred, schema))


def _all_fit(values: pa.Array, dtype: pa.DataType) -> bool:
    parts = (values[:8], values)
    return all(convert(part, dtype, Spelling()).null_count == part.null_count for part in parts)


def _add(title: str, fields: Iterable[pa.Field], contracts: Contracts) -> str:
    while title in contracts:
        title += "_"
    contracts[title] = {}
    for field in fields:
        written = _type(field.type, title + _title(field.name), contracts)
        contracts[title][field.name] = f"optional {written}" if field.nullable else written
    return title


def _type(dtype: pa.DataType, title: str, contracts: Contracts) -> str:
    if pa.types.is_struct(dtype):
        return _add(title, dtype, contracts)
    if is_list(dtype):
        return f"list<{_type(dtype.value_type, title, contracts)}>"
    if dtype == pa.uint64():
        return "decimal(20,0)"
    nearest = (
        (pa.types.is_map, "json"),
        (pa.types.is_null, "text"),
        (pa.uuid().equals, "text"),
        (pa.types.is_unsigned_integer, "int"),
        (pa.types.is_floating, "float"),
        (is_binary, "bytes"),
    )
    return next((name for applies, name in nearest if applies(dtype)), type_name(dtype))


def _title(name: str) -> str:
    title = "".join(word[:1].upper() + word[1:] for word in re.findall(r"[^\W_]+", name))
    return title if title[:1].isalpha() else f"Data{title}"


def _scalar(text: str) -> str:
    keyword = text.lower() in ("true", "false", "null")
    plain = re.fullmatch(r"[^\W\d][\w ()<>,]*(?<! )", text) and not keyword
    return text if plain else json.dumps(text, ensure_ascii=False)
