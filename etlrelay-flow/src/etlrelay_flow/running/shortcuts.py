"""The faster ways of reading that one run may take."""

from typing import Any

from etlrelay.plugins import Guesses, Step
from etlrelay_flow.plan import READ, WRITE, Node, Plan


class Shortcuts:
    """Lets a file take its types from its first rows, if the run could simply start again."""

    def __init__(self, plan: Plan) -> None:
        self.plain = False
        """As `ReadRequest.plain`."""
        self.is_unproven = False
        """Whether a guess has been made, and some of its source is still unread."""
        self._may_guess = len(plan.datasets(READ)) == 1 and all(map(_is_repeatable, plan.nodes))

    def taken_by(self, source: Any) -> Any:
        """`source`, or a copy of it that guesses."""
        guesses = self._may_guess and not self.plain and isinstance(source, Guesses)
        return source.guessing(self._note_guess) if guesses else source

    def stop_guessing(self) -> None:
        self._may_guess = self.is_unproven = False

    def _note_guess(self) -> None:
        self.is_unproven = True


def _is_repeatable(node: Node) -> bool:
    """A database may alter a table for the guessed types, and keep that after a rollback."""
    if node.kind == WRITE and node.dataset and (sink := node.dataset.sink):
        return node.dataset.critical and not sink.traits.transactional
    step = node.component
    return step is None or (isinstance(step, Step) and step.repeatable)
