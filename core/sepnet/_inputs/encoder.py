"""What every kind of input does to become tensors."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from sepnet._arrays import Tensors
from sepnet._documents import Notice
from sepnet._errors import InputError
from sepnet._spec import Spec
from sepnet._tables import Table, as_table


class Encoded(NamedTuple):
    tensors: Tensors
    warnings: list[Notice]


class Encoder(Spec):
    """Training fits it and the bundle stores it. It encodes each row without regard to the rest."""

    rows_at_once: ClassVar[int] = 50_000
    """How many rows of a file to hold in memory."""
    takes_pictures: ClassVar[bool] = False

    def encode(self, data: Any) -> Encoded:
        """One record, a list of them, or whatever `as_table` takes."""
        if not isinstance(data, (list, tuple)):
            if not self.is_record(data):
                table = self.list_files(data) or as_table(data)
                tensors, warnings = self.encode_table(table)
                return Encoded(tensors, [*(each.copy() for each in table.notes), *warnings])
            data = [data]
        if not data:
            raise InputError("There are no records.", code="no_records")
        return self.encode_records(data)

    def is_record(self, data: object) -> bool:
        return isinstance(data, Mapping)

    def list_files(self, path: object) -> Table | None:
        """A table of the inputs at a path, if it names one of them or a folder of them."""
        return None

    @abstractmethod
    def encode_records(self, records: Sequence[object]) -> Encoded: ...

    @abstractmethod
    def encode_table(self, table: Table) -> Encoded: ...

    @abstractmethod
    def describe(self) -> list[dict[str, Any]]:
        """The inputs, as `/models/{name}` lists them."""

    @abstractmethod
    def example(self) -> dict[str, Any]:
        """A record that is made up, and so gives away no row of the user's."""
