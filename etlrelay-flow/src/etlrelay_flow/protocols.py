"""Refusing a plugin that has only part of a protocol, which would otherwise count as none of it."""

from etlrelay.plugins import distribution_of

_STAGES = ("stage", "published", "complete", "forget")
_POSITIONS = ("positions", "forget_positions")
_STATE = ("pipelines", "store_positions", "unfinished", "is_empty")
_STAGE = ("begin", "write", "prepare", "commit", "close")
_PIECES = ("can_adopt", "adopt")


def check_source(source: object) -> None:
    """ValueError if the source could not be told from another, though it means to be."""
    if _has(source, "scan") and _has(source, "identity"):
        _require(source, "Identifies", ("identity", "adopt"))


def check_sink(sink: object) -> None:
    """A sink with `write()` may have a method of its own that happens to have one of the names."""
    if sum(_has(sink, name) for name in _STAGES) > _has(sink, "write"):
        _require(sink, "Stages", _STAGES)
        if any(_has(sink, name) for name in _POSITIONS):
            _require(sink, "KeepsPositions", _POSITIONS)
        if sum(_has(sink, name) for name in _STATE) > 1:
            _require(sink, "StoresState", (*_POSITIONS, *_STATE))


def check_stage(stage: object, sink: object) -> None:
    """ValueError if what `sink.stage()` has returned is no whole stage."""
    _require(stage, "Stage", _STAGE, sink)
    if not hasattr(stage, "transaction"):
        raise ValueError(_fault(stage, "Stage", "attribute transaction", sink))
    if _has(stage, "can_adopt"):
        _require(stage, "Adopts", _PIECES, sink)


def check_operator(operator: object) -> None:
    """ValueError if it would save its state and never get it back, or the reverse."""
    if _has(operator, "snapshot") or _has(operator, "restore"):
        _require(operator, "KeepsState", ("snapshot", "restore"))


def _has(part: object, method: str) -> bool:
    return callable(getattr(part, method, None))


def _require(part: object, protocol: str, methods: tuple[str, ...], owner: object = None) -> None:
    if missing := [f"{name}()" for name in methods if not _has(part, name)]:
        raise ValueError(_fault(part, protocol, f"method {' or '.join(missing)}", owner))


def _fault(part: object, protocol: str, missing: str, owner: object) -> str:
    plugin = distribution_of(type(part if owner is None else owner).__module__)
    return f"{type(part).__name__} of the plugin {plugin} has no {missing}, which {protocol} needs"
