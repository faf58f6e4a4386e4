"""What a plugin builds its components from, and how they are found."""

from etlrelay.plugins.component import API_VERSION, Component, Context, Format
from etlrelay.plugins.discovery import Plugins
from etlrelay.plugins.options import Options, OptionsError, Text, VariableName

__all__ = [
    "API_VERSION",
    "Component",
    "Context",
    "Format",
    "Options",
    "OptionsError",
    "Plugins",
    "Text",
    "VariableName",
]
