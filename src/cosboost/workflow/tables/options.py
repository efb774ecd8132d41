"""What a file cannot say about itself. Users set each field as `data.<field>`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, field_validator

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
DATE_ORDERS = ("day-first", "month-first")


class ReadOptions(BaseModel):
    """Every field is optional: most files need none."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    separator: str | None = None
    """comma, semicolon, tab, pipe, space or any one character."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark. The other one then groups thousands."""
    date_format: str | None = None
    """day-first, month-first or a strptime pattern."""
    missing: tuple[str | int | float, ...] = ()
    """Further tokens or numbers that stand for an empty cell."""
    categorical: tuple[str, ...] = ()
    """Columns, or `*` patterns, that are text whatever they look like."""
    encoding: str = "utf-8"
    """The encoding of a text file, under Python's name for it."""
    sheet: str | None = None
    """The sheet of a workbook, when it is not the first that holds anything."""
    header_line: PositiveInt | None = None
    """The line that holds the column names, counted from 1."""

    @field_validator("missing", "categorical", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return () if value is None else (value,) if isinstance(value, str | int | float) else value

    @field_validator("sheet", mode="before")
    @classmethod
    def _name_of_digits(cls, value: object) -> object:
        return str(value) if isinstance(value, int) else value

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None or value in SEPARATORS or (len(value) == 1 and value not in '"\r\n'):
            return value
        raise ValueError(f"must be one character or one of {', '.join(SEPARATORS)}")

    @field_validator("date_format")
    @classmethod
    def _order_or_pattern(cls, value: str | None) -> str | None:
        if value is None or value in DATE_ORDERS or "%" in value:
            return value
        raise ValueError("must be day-first, month-first or a strptime pattern such as %Y%m%d")
