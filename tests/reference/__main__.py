"""Write the reference pages and stubs. --release also records the public names as released."""

import sys

from tests.reference import pages, stubs, surface

for file, text in (pages.pages() | stubs.stubs()).items():
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
if "--release" in sys.argv:
    released = surface.RELEASED.read_text() if surface.RELEASED.exists() else ""
    if found := surface.breaks(released, surface.outline()):
        sys.exit("\n".join(found))
    surface.RELEASED.write_text(surface.outline())
