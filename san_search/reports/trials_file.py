"""A record's trials, or a sweep's points, as a Parquet file."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

from san_search.record.files import TRIALS_TABLE
from san_search.record.record import Record
from san_search.reports.rows import row
from san_search.reports.views import view_class


def write_trials(record: Record) -> None:
    record.outputs.write(TRIALS_TABLE, trials_table(record))


def trials_table(record: Record) -> bytes:
    """Return the file with a column for each hyperparameter. Another column of the same name becomes `trial_NAME`."""
    rows = [dict(row(record, run)) for run in record.runs[record.main_role]]
    own = [key for key in rows[0] if key not in ("params", "metrics", "user_attrs")]
    columns = {f"trial_{key}" if key in record.spec.space else key: [each.get(key) for each in rows] for key in own}
    for key in record.spec.space:
        values = [run.params.get(key) for run in record.runs[record.main_role]]
        kinds = {float if type(value) is int else type(value) for value in values if value is not None}
        columns[key] = [None if value is None else str(value) for value in values] if len(kinds) > 1 else values
    further = list(map(view_class(record.spec.kind, record.spec.task).further_columns, record.runs[record.main_role]))
    columns |= {key: [each.get(key) for each in further] for key in dict.fromkeys(key for it in further for key in it)}
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()
