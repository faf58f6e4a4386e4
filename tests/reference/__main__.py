"""Write the reference pages. With --release, also record the public names as released."""

import sys

from tests.reference import pages, surface

pages.FOLDER.mkdir(exist_ok=True)
for file, text in pages.pages().items():
    file.write_text(text)
if "--release" in sys.argv:
    released = surface.RELEASED.read_text() if surface.RELEASED.exists() else ""
    if found := surface.breaks(released, surface.outline()):
        sys.exit("\n".join(found))
    surface.RELEASED.write_text(surface.outline())
