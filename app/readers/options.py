"""The form fields that control how any table is read. `app.schemas.common.table_form` documents them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

# A validated form, which iterates over (field name, value) pairs. Form protocols subclass it, so it is no `type` alias.
Form = Iterable[tuple[str, Any]]


@dataclass(frozen=True)
class TableOptions:
    """The uploaded bytes, and the fields that locate and parse the table in them."""

    file: bytes
    member: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    decimal_mark: str | None = None
    where: Sequence[str] = ()

    @classmethod
    def from_form(cls, form: Form) -> Self:
        """Copy the fields of `form` that this class declares."""
        return cls(**{name: value for name, value in form if name in cls.__dataclass_fields__})
