"""Numbers and dates as people write them, for formats that hold them as text."""

from etlrelay_arrow.conventions.dates import date_order, orders_shown
from etlrelay_arrow.conventions.decoding import Conventions
from etlrelay_arrow.conventions.numbers import ambiguous, marks_shown, plain_numbers

__all__ = ["Conventions", "ambiguous", "date_order", "marks_shown", "orders_shown", "plain_numbers"]
