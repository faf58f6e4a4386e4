"""What a plugin builds its components from, and how they are found."""

from etlrelay.plugins.component import API_VERSION, Component, Context, Format, Traits, context_of
from etlrelay.plugins.discovery import Plugins
from etlrelay.plugins.options import Options, OptionsError, Text, VariableName
from etlrelay.plugins.step import Step

__all__ = [
    "API_VERSION",
    "Component",
    "Context",
    "Format",
    "Options",
    "OptionsError",
    "Plugins",
    "Step",
    "Text",
    "Traits",
    "VariableName",
    "context_of",
]
