"""Images in a CSV file: one row for each image, with its 784 pixels and usually its label."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.serialization.files import reading
from tinygrad_cnn.vision.datasets.idx import MAX_BYTES

SIDE = 28
PIXELS = SIDE * SIDE
CLASSES = 10
DELIMITERS = ";\t|, "  # The comma comes late, for it is also the decimal mark of half the world.
LABEL_NAMES = {"label", "labels", "class", "target", "digit", "category", "y"}
ROW_NUMBER_NAMES = {"id", "imageid", "index", "unnamed: 0"}
BLANK = DELIMITERS + "\r\n"  # A line of only these is a spreadsheet's empty row.
ROWS_AT_ONCE = 1024
SAVE_AGAIN = "save it again as CSV"
ENOUGH_ROWS = 30  # In so many images, a corner pixel is not both always faint and often inked.

Line = tuple[int, str]  # Its number in the file, and its text.


@dataclass
class Layout:
    """Where the numbers are in a row."""

    delimiter: str
    columns: list[int]  # Those to read, with the pixels in order.
    width: int  # The most cells that a row may fill.
    header: str | None = None
    label_first: bool = False  # Whether the header named a label, which then leads `columns`.


def read_csv(path: Path) -> tuple[Array, Array | None]:
    """Return uint8 images (N, 28, 28) and their labels (N,), or None if the file has no labels."""
    with reading(path, SAVE_AGAIN), open(path, encoding="utf-8-sig", errors="replace") as file:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES:,} bytes")
        lines = ((number, text) for number, text in enumerate(file, 1) if text.strip(BLANK + '"'))
        first, layout = _find_table(lines)
        rows = (line for line in itertools.chain([first], lines) if line[1] != layout.header)
        blocks = []
        while block := list(itertools.islice(rows, ROWS_AT_ONCE)):
            blocks.append(_parse(block, layout))
        if not blocks:
            raise InputError("it has a header but no rows")
        table = np.concatenate(blocks)
        label = 0 if layout.label_first else _label_at_an_end(table)
        if label is None:
            return table.reshape(-1, SIDE, SIDE), None
        return np.delete(table, label, axis=1).reshape(-1, SIDE, SIDE), table[:, label]


def holds_images(path: Path) -> bool:
    """Whether a file with a common name, such as `train.csv`, has lines as wide as an image."""
    with open(path, "rb") as file:
        lines = file.read(2**20).splitlines()[:100]
    return any(len(re.findall(rb"\d+", line)) >= PIXELS for line in lines)


def _cells(text: str, delimiter: str) -> list[str]:
    row = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in row]


def _find_table(lines: Iterator[Line]) -> tuple[Line, Layout]:
    """Skip any title, up to the first line that is wide enough to be the header or an image."""
    for number, text in lines:
        if "\0" in text:
            raise InputError('it is not UTF-8 text; save it as "CSV UTF-8"')
        for delimiter in DELIMITERS:
            cells = _cells(text, delimiter)
            # A damaged first row must be reported, and not skipped as if it were a title.
            if sum(map(bool, cells)) > PIXELS // 2 or sum(map(str.isdigit, cells[:4])) == 4:
                return (number, text), _layout(number, text, delimiter)
    raise InputError(f"no line has {PIXELS} pixel values; each row must be one 28×28 image")


def _layout(number: int, text: str, delimiter: str) -> Layout:
    names = {i: cell.lower() for i, cell in enumerate(_cells(text, delimiter)) if cell}
    # In a header all the names differ, even if they are numbers. 784 pixel values never do.
    if len(set(names.values())) < PIXELS // 2:
        columns = list(range(min(names), max(names) + 1))
        if len(columns) not in (PIXELS, PIXELS + 1):
            raise InputError(
                f"line {number} has {len(columns)} values, not a label and {PIXELS} pixels; "
                "remove other columns, or add a header row that names them 'id' and 'label'"
            )
        return Layout(delimiter, columns, len(columns))

    # The pixels' names differ only in their numbers. Columns such as notes are passed over.
    patterns = {i: re.sub(r"\d+", "#", name) for i, name in names.items()}
    [(pixel_pattern, _)] = Counter(patterns.values()).most_common(1)
    pixels = [i for i in names if patterns[i] == pixel_pattern]
    labels = [i for i in names if names[i] in LABEL_NAMES]
    if len(labels) > 1 or not PIXELS <= len(pixels) <= PIXELS + 1 - len(labels):
        raise InputError(
            f"the header in line {number} has {len(labels)} label columns and {len(pixels)} "
            f"numbered ones; it needs {PIXELS} numbered pixels and one column named 'label'"
        )
    others = [names[i] for i in names.keys() - pixels if names[i] not in ROW_NUMBER_NAMES]
    if others and not labels:
        raise InputError(
            f"no column in line {number} is named 'label'; if one of {sorted(others)[:5]} holds "
            "the labels, rename it, and otherwise remove those columns"
        )
    # By the numbers in "pixel12" or "1x12", in case the columns were sorted as text.
    pixels.sort(key=lambda i: [int(digits) for digits in re.findall(r"\d+", names[i])])
    return Layout(delimiter, labels + pixels, max(names) + 1, text, bool(labels))


def _parse(block: list[Line], layout: Layout) -> Array:
    """Return the rows in `block` as uint8, or say which line is wrong."""
    try:
        return _bytes_in([text for _, text in block], layout, layout.columns)
    except ValueError:
        if len(block) > 1:
            return np.concatenate([_parse([line], layout) for line in block])
    number, text = block[0]
    cells = _cells(text.rstrip(BLANK), layout.delimiter)
    for column in layout.columns:
        try:
            _bytes_in([cells[column] or "empty"], layout, [0])
        except ValueError:
            raise InputError(
                f"line {number}, column {column + 1} holds {cells[column][:40]!r}; "
                "pixels and labels must be whole numbers from 0 to 255"
            ) from None
        except IndexError:
            break
    raise InputError(
        f"line {number} has {len(cells)} values where {layout.width} are expected; "
        "mend or remove it"
    )


def _bytes_in(texts: list[str], layout: Layout, columns: list[int]) -> Array:
    for text in (text.strip(BLANK) for text in texts):
        # Counting is quick, but only parsing knows which delimiters are inside quotes.
        maybe = text.count(layout.delimiter) >= layout.width
        if maybe and len(_cells(text, layout.delimiter)) > layout.width:
            raise ValueError("a row is too long")
    if layout.delimiter != ",":
        texts = [text.replace(",", ".") for text in texts]
    only_digits = not "".join(texts).encode().translate(None, f"0123456789{BLANK}".encode())
    dtype = np.int32 if only_digits else np.float32  # Integers parse several times as fast.
    values = np.loadtxt(
        texts, dtype, None, layout.delimiter, usecols=columns, ndmin=2, quotechar='"'
    )
    if not np.array_equal(values, values.round().clip(0, 255)):
        raise ValueError("a value is not a byte")
    return values.astype(np.uint8)


def _label_at_an_end(table: Array) -> int | None:
    """Return which end of unnamed columns has the labels, or None if all columns are pixels."""
    ends = [column for column in (0, table.shape[1] - 1) if _passes_for_labels(table[:, column])]
    if table.shape[1] == PIXELS and ends:
        raise InputError(
            f"column {ends[0] + 1} looks like labels, which leaves {PIXELS - 1} pixels; "
            "restore the missing column"
        )
    if table.shape[1] > PIXELS and len(ends) != 1:
        raise InputError(
            "its values do not show which end of a row could hold labels; add a header row "
            "that names the label column 'label', or a column of row numbers 'id'"
        )
    return ends[0] if ends else None


def _passes_for_labels(values: Array) -> bool:
    """A corner pixel may also stay below 10, but it is nearly always 0. Row numbers count up."""
    inked = values[values > 0]
    evident = len(np.unique(inked)) >= 3 or len(values) >= ENOUGH_ROWS
    counts_up = values[0] <= 1 and (np.diff(values) == 1).all()
    return values.max() < CLASSES and len(inked) >= len(values) / 4 and evident and not counts_up
