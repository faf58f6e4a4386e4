"""Where rows enter and leave: a transformation's inputs and outputs, and a flow's."""

from collections.abc import Mapping, Sequence
from keyword import iskeyword
from typing import Annotated, Any, ClassVar, Final, Generic, TypeVar, get_args, get_origin

from etlrelay.plugins import REJECTED
from etlrelay_flow.typed.contract import DataContract
from etlrelay_flow.typed.source import Spot

C = TypeVar("C", bound=DataContract)


class Member:
    """A step of a flow. It goes by the name of the attribute that holds it."""

    def __init__(self, inputs: Mapping[str, "Rows[Any]"]) -> None:
        for name, rows in inputs.items():
            if not isinstance(rows, Rows) or rows.member is None:
                wanted = "an Extract, a Load, a Step, or an output of a step, as in step.valid"
                raise TypeError(f"{name} takes {wanted}")
        self._inputs, self._spot = inputs, Spot.of_caller()


class Rows(Generic[C]):
    """What a step can take: one output of a member of the flow."""

    member: Member | None = None
    name: str = ""
    """The name of the output; empty for the main one."""


class Input(Generic[C]):
    """As `name: Input[Contract]`, declares an input of a transformation."""


class Output(Rows[C]):
    """As `name: Output[Contract]`, declares an output of a transformation.

    `= Output(lineage={column: [input columns]})` says where columns come from. An input column is
    `input.column`, or for the first input just `column`.
    """

    contract: type[C]
    """What its rows have to meet."""
    identity: str
    """As `name@version#output`."""

    def __init__(self, *, lineage: Mapping[str, Sequence[str]] | None = None) -> None:
        self.lineage = lineage or {}
        """By column, the input columns that it comes from."""


class _Asset(Member, Rows[C]):
    def __init__(
        self, inputs: Mapping[str, Rows[Any]], asset: str, max_rejected: int | str | None
    ) -> None:
        super().__init__(inputs)
        self.member, self.asset, self.max_rejected = self, asset, max_rejected

    @property
    def rejected(self) -> Rows[Any]:
        """Its bad rows, with their reasons. Unless a step takes them, the first stops the run."""
        return _output_of(self, REJECTED)


class Extract(_Asset[C]):
    """As `name: Extract[Contract] = Extract(asset=...)`, reads what a profile binds `asset` to."""

    def __init__(self, *, asset: str, max_rejected: int | str | None = None) -> None:
        super().__init__({}, asset, max_rejected)


class Load(_Asset[C]):
    """As `name: Load[Contract] = Load(input=..., asset=...)`, writes rows and passes them on."""

    def __init__(
        self, *, input: Rows[C], asset: str, max_rejected: int | str | None = None
    ) -> None:
        super().__init__({"input": input}, asset, max_rejected)


class Step(Member, Rows[Any]):
    """Any step that YAML has, as in `Step("window", input=raw, column="at", size="1h")`.

    `value` is what would follow its name in YAML; or give the options as keywords, with `with_`
    for `with`. An option that names a flow takes another step, and `contract` takes a class.
    """

    def __init__(
        self,
        name: str,
        value: Any = None,
        /,
        *,
        input: Rows[Any],
        max_rejected: int | str | None = None,
        prefix: str | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(name, str) or name in ("read", "write", "from", "id"):
            raise TypeError('name a step, such as "where"; the rest are Extract, Load and Merge')
        if value is not None and options:
            raise TypeError(f"{name}: give every option by its name, or else just one value")
        super().__init__({"input": input})
        named = {_without_escape(key): item for key, item in options.items()}
        beside = {"max_rejected": max_rejected, "prefix": prefix}
        self.member, self._step = self, {name: named or value}
        self._step |= {key: item for key, item in beside.items() if item is not None}

    @property
    def rejected(self) -> Rows[Any]:
        """Its bad rows, with their reasons. Unless a step takes them, the first stops the run."""
        return self.output(REJECTED)

    def output(self, name: str) -> Rows[Any]:
        """A side output, such as `late` or `metrics`."""
        return _output_of(self, name)


class Merge(Member, Rows[Any]):
    """The rows of all its inputs, as `from: [a, b]` gives them."""

    def __init__(self, first: Rows[Any], /, *others: Rows[Any]) -> None:
        super().__init__({f"input {n}": rows for n, rows in enumerate((first, *others), 1)})
        self.member = self
        """Itself, since its rows are its only output."""


def _without_escape(key: str) -> str:
    return key.removesuffix("_") if iskeyword(key.removesuffix("_")) else key


def _output_of(member: Member, name: str) -> Rows[Any]:
    rows = Rows[Any]()
    rows.member, rows.name = member, name
    return rows


def contract_in(annotation: Any, where: str) -> type[DataContract] | None:
    """The class in the brackets of `annotation`, if it has any; TypeError if it is no contract."""
    inner = next(iter(get_args(annotation)), Any)
    if get_origin(annotation) in (ClassVar, Final, Annotated):
        return contract_in(inner, where)
    if inner is Any:
        return None
    if not (isinstance(inner, type) and issubclass(inner, DataContract) and inner.model_fields):
        raise TypeError(f"{where}: what is in the brackets has to be a DataContract with fields")
    return inner
