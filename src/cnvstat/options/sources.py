"""The types that Python accepts for an input. The command line accepts only their text forms."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

if TYPE_CHECKING:
    from cnvstat.genome.gene_sets import GeneSets
    from cnvstat.genome.genes import Genes


@runtime_checkable
class Frame(Protocol):
    """A polars or pandas data frame."""

    @property
    def columns(self) -> Any: ...

    @property
    def shape(self) -> tuple[int, int]: ...


TableSource: TypeAlias = str | Path | Frame
GeneSource: TypeAlias = "TableSource | Genes"
SetSource: TypeAlias = "TableSource | GeneSets | Mapping[str, Iterable[str]]"
